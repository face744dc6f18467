"""Every probe is forced on. Do a kernel's interrupts at random moments all arrive, and are losses always the same?

python -m benchmarks.interrupts [--interrupts 1000] [--runs 200]
"""

import argparse
import collections
import contextlib
import importlib
import multiprocessing
import random
import tempfile
import time
from multiprocessing.connection import Connection

import numpy as np
import paddle

import paddlemem
from tests.kernel import Kernel
from tests.probe.helpers import CHECKOUT

LOST_AFTER_S = 15.0
INTERRUPTS_A_KERNEL = 50


class Noise(paddle.io.Dataset):
    def __len__(self) -> int:
        return 96

    def __getitem__(self, index: int) -> np.ndarray:
        return np.random.default_rng(index).random(32, "float32")


class Training:
    def __init__(self) -> None:
        paddle.seed(1)
        np.random.seed(1)
        layers = paddle.nn.Linear(32, 256), paddle.nn.Dropout(0.2), paddle.nn.Linear(256, 32)
        self.model, self.kept = paddle.nn.Sequential(*layers), []
        self.optimizer = paddle.optimizer.AdamW(1e-2, parameters=self.model.parameters())

    def step(self, batch: paddle.Tensor) -> str:
        loss = (self.model(batch) - batch).square().mean()
        self.kept.append(self.model(batch))
        loss.backward()
        self.optimizer.step()
        self.optimizer.clear_grad()
        time.sleep(0.002)
        return float(loss).hex()


@contextlib.contextmanager
def profiled(is_on: bool = True):
    with tempfile.TemporaryDirectory() as folder:
        with paddlemem.profile(f"{folder}/run", view="none") if is_on else contextlib.nullcontext() as run:
            importlib.import_module("tests.transparency.forcing")
            yield
        if is_on and (notes := run.to_dict()["notes"]):
            print(notes, flush=True)


def be_interrupted() -> None:
    """In a kernel."""
    importlib.import_module("tests.transparency.forcing")
    training, batch = Training(), paddle.ones([4, 32])
    for _ in range(INTERRUPTS_A_KERNEL):
        try:
            print("ready", flush=True)
            until = time.monotonic() + LOST_AFTER_S
            while time.monotonic() < until:
                training.step(batch)
            print("lost", flush=True)
        except KeyboardInterrupt:
            print("arrived", flush=True)
        paddle.set_grad_enabled(True)  # Paddle's own `no_grad` stays on if an interrupt lands in it


def send_losses(parent: Connection, is_profiled: bool) -> None:
    with profiled(is_profiled):
        training = Training()
        loader = paddle.io.DataLoader(Noise(), batch_size=4, shuffle=True)
        losses = tuple(training.step(batch) for _ in range(2) for batch in loader)
    parent.send(losses)


def interrupts(count: int) -> collections.Counter[str]:
    outcomes, moments = collections.Counter[str](), random.Random(0)

    def take(message: dict) -> None:
        words = message["content"].get("text", "").split() if message["content"].get("name") == "stdout" else []
        outcomes.update(word for word in words if word != "ready")
        if "ready" in words:
            time.sleep(moments.uniform(0.01, 0.25))
            kernel.manager.interrupt_kernel()

    while outcomes.total() < count:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, Kernel(folder) as kernel:
            kernel.run(f"import sys; sys.path.insert(0, {CHECKOUT!r})\n%load_ext paddlemem")
            kernel.run("from benchmarks.interrupts import be_interrupted")
            reply = kernel.client.execute_interactive("%%paddlemem\nbe_interrupted()", output_hook=take)["content"]
            outcomes.update([reply["ename"]] if reply["status"] != "ok" else [])
        print(f"interrupts: {dict(outcomes)}", flush=True)
    return outcomes


def losses_of(is_profiled: bool) -> tuple[str, ...]:
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("fork").Process(target=send_losses, args=(theirs, is_profiled))
    process.start()
    theirs.close()
    losses = ours.recv()
    process.join()
    return losses


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--interrupts", type=int, default=1000)
    parser.add_argument("--runs", type=int, default=200)
    arguments = parser.parse_args()
    outcomes, plain = interrupts(arguments.interrupts), losses_of(is_profiled=False)
    same = sum(losses_of(is_profiled=True) == plain for _ in range(arguments.runs))
    print(f"runs with the plain run's {len(plain)} losses, bit for bit: {same} of {arguments.runs}")
    return int(outcomes["arrived"] < outcomes.total() or same < arguments.runs)


if __name__ == "__main__":
    raise SystemExit(main())
