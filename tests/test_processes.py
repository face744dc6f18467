"""Workers, child programs and ranks."""

import json
import os
import shutil
import socket
import sys
from pathlib import Path

import pytest

import paddlemem
from tests.support import PADDLEMEM, execute, line_of, paced, profile_script, report, started, succeed, write_script

CACHING = """
    import multiprocessing
    class Tiles(paddle.io.Dataset):
        def __init__(self): self.seen = []
        def __len__(self): return 640 // {epochs}
        def __getitem__(self, index):
            self.seen.append(np.ones(2**15))  # keeps
            return np.ones(64, "float32")
    if __name__ == "__main__":
        multiprocessing.set_start_method("{start}")
        loader = paddle.io.DataLoader(Tiles(), batch_size=4, num_workers=2, persistent_workers={epochs} > 1)
        for epoch in range({epochs}):
            for batch in loader:
                paced_step(batch)
"""
RANKS = """
    import time
    import numpy as np, paddle, paddle.distributed as dist
    def train():
        dist.init_parallel_env()
        model = paddle.DataParallel(paddle.nn.Linear(64, 4))
        optimizer = paddle.optimizer.SGD(0.01, parameters=model.parameters())
        previews = []
        for step in range(150):
            model(paddle.randn([8, 64])).mean().backward(); optimizer.step(); optimizer.clear_grad()
            if dist.get_rank() == 1:
                previews.append(np.ones(2**16))
            time.sleep(0.01)
    if __name__ == "__main__":
        {}
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.mark.parametrize(("start", "epochs"), [("spawn", 1), ("fork", 4)])
@pytest.mark.thorough
def test_spawned_and_persistent_workers_name_their_holder(start, epochs):
    code = paced(CACHING.format(start=start, epochs=epochs))
    found = profile_script(code)
    (top,) = found["suspects"]
    assert (top["process"], top["holder"], found["notes"]) == ("worker", "dataset.seen", [])
    assert top["kept_at"]["line"] == line_of("# keeps", code)


@pytest.mark.thorough
def test_a_worker_names_what_its_collate_function_and_its_generator_keep():
    found = profile_script(
        paced("""
        class Stream(paddle.io.IterableDataset):
            def __iter__(self):
                own = []
                for _ in range(600):
                    own.append(np.ones(2**14))
                    yield np.ones(64, "float32")
        class Collate:
            def __init__(self): self.seen = []
            def __call__(self, samples):
                self.seen.append(np.ones(2**16))
                return np.stack(samples)
        for batch in paddle.io.DataLoader(Stream(), batch_size=4, num_workers=1, collate_fn=Collate()):
            paced_step(batch)
        """)
    )
    assert {suspect["holder"] for suspect in found["suspects"]} == {"collate_fn.seen", "dataset_iter.<own>"}


@pytest.mark.thorough
def test_copy_on_write_is_named_as_such():
    code = paced("""
        class Rows(paddle.io.Dataset):
            def __init__(self): self.rows = [{"name": f"{i:0300d}"} for i in range(300_000)]
            def __len__(self): return 3200
            def __getitem__(self, i):
                return np.full(64, sum(len(row["name"]) for row in self.rows[i * 90 : i * 90 + 90]) / 1e5, "float32")
        for batch in paddle.io.DataLoader(Rows(), batch_size=16, num_workers=2):
            paced_step(batch); time.sleep(0.02)
    """)
    top = profile_script(code)["suspects"][0]
    assert (top["process"], top["kind"], top["holder"]) == ("worker", "copy_on_write", "dataset.rows")


def test_abandoned_workers_are_blamed_on_the_line_that_starts_them():
    code = paced("""
        class Ones(paddle.io.Dataset):
            def __len__(self): return 400
            def __getitem__(self, index): return np.ones(64, "float32")
        loader = paddle.io.DataLoader(Ones(), batch_size=4, num_workers=1)
        for step in range(30):
            paced_step(next(iter(loader)))
    """)
    top = profile_script(code)["suspects"][0]
    assert (top["process"], top["kind"], top["kept_at"]["line"]) == ("worker", "loader", line_of("next(iter", code))


def test_a_program_without_a_probe_gets_a_timeline_and_a_note():
    script = write_script("import time\nblock = b'x' * 2**25\ntime.sleep(3)")
    succeed(*PADDLEMEM, "run", "-o", "run", "--", "bash", "-c", f"'{sys.executable}' -I {script}; true")
    assert "has only a timeline" in report()["notes"][0]
    assert "RAM: child process" in str(paddlemem.load("run"))


def assert_rank_one_leaks(found):
    (top,) = found["suspects"]
    assert (top["holder"], top["ranks"]) == ("previews", [1])
    ranks = [(rank["rank"], rank["verdict"], rank["steps"], rank["differs"]) for rank in found["ranks"]]
    assert ranks == [(0, "stable", 150, None), (1, "leak", 150, "growth")]
    assert "Rank 1 differs" in found["summary"]


@pytest.mark.parametrize("launcher", ["launch", "spawn"])
@pytest.mark.thorough(unless="launch")
def test_two_ranks_over_gloo(launcher):
    environment = {**os.environ, "PADDLE_DISTRI_BACKEND": "gloo", "POD_IP": "127.0.0.1"}
    if launcher == "launch":
        command = ["-m", "paddle.distributed.launch", "--host=127.0.0.1", "--nproc_per_node=2"]
        command.append(write_script(RANKS.format("train()")))
    else:
        command = [write_script(RANKS.format('dist.spawn(train, nprocs=2, backend="gloo")'))]
    succeed(*PADDLEMEM, "run", "-o", "run", *command, env=environment)
    assert_rank_one_leaks(report())
    assert "RAM: rank 1" in str(paddlemem.load("run"))


@pytest.mark.thorough
def test_machines_that_share_a_folder_or_are_copied_together_give_one_report():
    endpoints = [f"127.0.0.1:{free_port()}" for _ in range(2)]
    command = (*PADDLEMEM, "run", "-o", "job", "--join", write_script(RANKS.format("train()")))

    def machine(rank):
        job = {"DISTRI_BACKEND": "gloo", "TRAINERS_NUM": "2", "TRAINER_ENDPOINTS": ",".join(endpoints)}
        job |= {"TRAINER_ID": str(rank), "CURRENT_ENDPOINT": endpoints[rank]}
        return started(*command, env={**os.environ, **{f"PADDLE_{name}": value for name, value in job.items()}})

    with machine(0) as first, machine(1) as second:
        outputs = [process.communicate(timeout=120) for process in (first, second)]
    assert (first.returncode, second.returncode) == (0, 0), outputs
    assert_rank_one_leaks(report("job"))

    for number, folder in enumerate(Path("job").iterdir()):
        manifest = shutil.copytree(folder, Path("copied", str(number))) / "run.json"
        manifest.write_text(json.dumps({**json.loads(manifest.read_text()), "machine": None}))
    assert_rank_one_leaks(report("copied"))
    assert "pm-ranks" in paddlemem.load("copied").save_html("job.html").read_text()

    shutil.copytree("copied/0", "copied/again")
    refused = execute(*PADDLEMEM, "report", "copied")
    assert (refused.returncode, "is in two of its runs" in refused.stderr) == (2, True)
