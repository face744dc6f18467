"""Leaks in DataLoader workers."""

import pytest

from paddlemem.core.run.folder import RunFolder
from paddlemem.core.run.reader import RunReader
from paddlemem.probe.worker_growth import WorkerGrowth, is_chosen
from tests.support import line_of, paced, profile_script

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


@pytest.mark.parametrize(("start", "epochs"), [("spawn", 1), ("fork", 4)])
def test_spawned_and_persistent_workers_name_their_holder(paddle_process, start, epochs):
    code = paced(CACHING.format(start=start, epochs=epochs))
    found = profile_script(code) if start == "spawn" else paddle_process.profile(code)
    (top,) = found["suspects"]
    assert (top["process"], top["holder"], found["notes"]) == ("worker", "dataset.seen", [])
    assert top["kept_at"]["line"] == line_of("# keeps", code)


def test_a_worker_names_what_its_collate_function_and_its_generator_keep(paddle_process):
    found = paddle_process.profile(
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


def test_copy_on_write_is_named_as_such(paddle_process):
    code = paced("""
        class Rows(paddle.io.Dataset):
            def __init__(self): self.rows = [{"name": f"{i:0300d}"} for i in range(300_000)]
            def __len__(self): return 3200
            def __getitem__(self, i):
                return np.full(64, sum(len(row["name"]) for row in self.rows[i * 90 : i * 90 + 90]) / 1e5, "float32")
        for batch in paddle.io.DataLoader(Rows(), batch_size=16, num_workers=2):
            paced_step(batch); time.sleep(0.02)
    """)
    top = paddle_process.profile(code)["suspects"][0]
    assert (top["process"], top["kind"], top["holder"]) == ("worker", "copy_on_write", "dataset.rows")


def test_abandoned_workers_are_blamed_on_the_line_that_starts_them(paddle_process):
    code = paced("""
        class Ones(paddle.io.Dataset):
            def __len__(self): return 400
            def __getitem__(self, index): return np.ones(64, "float32")
        loader = paddle.io.DataLoader(Ones(), batch_size=4, num_workers=1)
        for step in range(30):
            paced_step(next(iter(loader)))
    """)
    top = paddle_process.profile(code)["suspects"][0]
    assert (top["process"], top["kind"], top["kept_at"]["line"]) == ("worker", "loader", line_of("next(iter", code))


def test_a_later_worker_that_grows_in_a_later_epoch_is_inspected_and_its_level_neighbour_is_not(paddle_process):
    code = paced("""
        class Shards(paddle.io.Dataset):
            def __init__(self): self.rejected = []
            def __len__(self): return 120 if epoch == 4 else 24
            def __getitem__(self, index):
                if epoch == 4 and paddle.io.get_worker_info().id == 2:
                    self.rejected.append(np.ones(2**17))  # keeps
                return np.ones(64, "float32")
        for epoch in range(5):
            for batch in paddle.io.DataLoader(Shards(), batch_size=1, num_workers=3):
                paced_step(batch)
    """)
    paddle_process.profile(code)
    run = RunReader(RunFolder.open("run")).read()
    (log,) = [log for log in run.processes if log.worker]
    assert (log.worker, [holder.path for holder in log.holders.values()]) == (2, ["dataset.rejected"])
    traced = {frame.line for window in run.windows if window.pid == log.pid for frame in window.frames}
    assert line_of("# keeps", code) in traced


@pytest.mark.parametrize(
    ("levels_mib", "grows"),
    [
        ([100, 140] + [140] * 50, False),
        ([100] * 20 + [180] * 20, False),
        ([100 + batch * (batch % 2) for batch in range(50)], False),
        ([100] * 5000 + [101, 102, 103], True),
        ([100 + batch / 100 for batch in range(300)], True),
    ],
    ids=["warm-up", "one step", "ever larger samples", "late", "slow"],
)
def test_a_worker_grows_when_its_floor_keeps_rising(levels_mib, grows):
    growth = WorkerGrowth()
    for level in levels_mib:
        growth.add_batch(int(level * 2**20))
    assert bool(growth.grown_bytes) == grows


def test_few_of_thousands_of_like_epochs_are_inspected(tmp_path):
    chosen = [epoch for epoch in range(1, 3000) if is_chosen(tmp_path, 3, "grew")]
    assert chosen == [1, 2, 3, 6, 11, 20, 37, 70, 135, 264, 521, 1034, 2059]
    assert is_chosen(tmp_path, 4, "grew")
    assert is_chosen(tmp_path, 3, "grew more")
    assert not is_chosen(tmp_path / "gone", 3, "grew")
