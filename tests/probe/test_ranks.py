"""Distributed jobs, on one machine and on several."""

import json
import os
import shutil
import socket
from pathlib import Path

import pytest

import paddlemem
from tests.support import PADDLEMEM, execute, report, started, succeed, write_script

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


def assert_rank_one_leaks(found):
    (top,) = found["suspects"]
    assert (top["holder"], top["ranks"]) == ("previews", [1])
    ranks = [(rank["rank"], rank["verdict"], rank["steps"], rank["differs"]) for rank in found["ranks"]]
    assert ranks == [(0, "stable", 150, None), (1, "leak", 150, "growth")]
    assert "Rank 1 differs" in found["summary"]


@pytest.mark.parametrize("launcher", ["launch", "spawn"])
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
