"""Traces every step op by op while the dataset's thread makes tensors, in many processes, and counts the casualties.

python -m benchmarks.tracer_stress [--processes 200] [--unguarded]
"""

import argparse
import collections
import contextlib
import itertools
import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import paddle

import paddlemem
from paddlemem.core.run.folder import RunFolder
from paddlemem.core.run.reader import RunReader
from paddlemem.probe.paddle.ops import schedule, tracer

TRAINING_S = 2.0
STEPS_AN_EPOCH = 8
HUNG_AFTER_S = 60.0


class Images(paddle.io.Dataset):
    """Its thread may run far ahead, so it is never idle. Each epoch has a new thread."""

    def __init__(self) -> None:
        self.chain = paddle.to_tensor([1.0], stop_gradient=False)
        for _ in range(600):
            self.chain = self.chain * 0.5

    def __len__(self) -> int:
        return 10_000

    def __getitem__(self, index: int) -> paddle.Tensor:
        # A backward pass writes trace events all the time without the GIL, so an unguarded switch soon meets one.
        for _ in range(2):
            self.chain.backward(retain_graph=True)
        return paddle.vision.transforms.to_tensor(np.zeros([8, 8, 3], "uint8")).flatten()


def train(folder: str) -> None:
    model = paddle.nn.Sequential(paddle.nn.Linear(192, 16), paddle.nn.ReLU(), paddle.nn.Linear(16, 1))
    optimizer = paddle.optimizer.Adam(parameters=model.parameters())
    with paddlemem.profile(output=folder, view="none", lines=False):
        end = time.monotonic() + TRAINING_S
        while time.monotonic() < end:
            loader = paddle.io.DataLoader(Images(), batch_size=1, num_workers=0, prefetch_factor=10_000)
            for images in itertools.islice(loader, STEPS_AN_EPOCH):
                model(images).mean().backward()
                optimizer.step()
                optimizer.clear_grad()


def remove_guards() -> None:
    """Switches the tracer as `paddle.profiler` does, to show that this script can fail."""

    @contextlib.contextmanager
    def never_waiting() -> Iterator[Callable[[], bool]]:
        yield lambda: True

    real = tracer._switches(paddle.base.libpaddle.__file__, paddle.__version__)
    real.buffers.compact_and_reserve = lambda: None
    tracer.holding_other_threads = never_waiting
    tracer._switches = lambda *_: real._replace(off=lambda: None)


def outcome(folder: str) -> tuple[str, list[str | None]]:
    process = multiprocessing.get_context("fork").Process(target=train, args=(folder,))
    process.start()
    process.join(HUNG_AFTER_S)
    if process.exitcode is None:
        process.kill()
        process.join()
        return "hung", []
    if process.exitcode:
        return "crashed", []
    run = RunReader(RunFolder.open(Path(folder))).read()
    return "finished", [window.obstacle for log in run.processes for window in log.op_windows]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--processes", type=int, default=200)
    parser.add_argument("--unguarded", action="store_true")
    arguments = parser.parse_args()
    schedule.OpSchedule.takes_step = lambda _: True
    if arguments.unguarded:
        remove_guards()
    endings, windows = collections.Counter[str](), collections.Counter[str]()
    for _ in range(arguments.processes):
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            ending, obstacles = outcome(os.path.join(folder, "run"))
        endings[ending] += 1
        windows.update(obstacle or "traced" for obstacle in obstacles)
        print(f"processes: {dict(endings)}, windows: {dict(windows)}", flush=True)
    return 0 if endings["finished"] == arguments.processes and windows["traced"] else 1


if __name__ == "__main__":
    raise SystemExit(main())
