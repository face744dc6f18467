"""The training loops that the benchmarks time. Run as a script, it writes when its steps ended to a JSON file."""

import argparse
import contextlib
import ctypes
import gc
import json
import time
from pathlib import Path

import numpy as np
import paddle

MB = 10**6
kept, rows = [], []


class Images(paddle.io.Dataset):
    def __len__(self):
        return 16 * 200

    def __getitem__(self, index):
        return np.random.default_rng(index).random((3, 32, 32), dtype="float32")


def mlp():
    layers = [paddle.nn.Linear(256, 160), paddle.nn.ReLU(), paddle.nn.Linear(160, 160), paddle.nn.ReLU()]
    return paddle.nn.Sequential(*layers, paddle.nn.Linear(160, 10)), lambda: (
        paddle.randn([32, 256]) for _ in range(1000)
    )


def conv():
    blocks = [
        [paddle.nn.Conv2D(a, b, 3, padding=1), paddle.nn.BatchNorm2D(b), paddle.nn.ReLU(), paddle.nn.MaxPool2D(2)]
        for a, b in ((3, 16), (16, 32), (32, 64))
    ]
    loader = paddle.io.DataLoader(Images(), batch_size=16, num_workers=2)
    return paddle.nn.Sequential(*(layer for block in blocks for layer in block)), lambda: loader


def transformer():
    encoder = paddle.nn.TransformerEncoder(paddle.nn.TransformerEncoderLayer(128, 4, 512), 2)
    return encoder, lambda: (paddle.randn([8, 48, 128]) for _ in range(1000))


WORKLOADS = {"mlp": mlp, "conv": conv, "transformer": transformer}


def train(
    workload, seconds, leak_mb_per_s=0.0, leak_s=(0.0, float("inf")), rest_s=0.0, after_step=None, most_steps=None
):
    """Returns (seconds, steps) about once a second. `rest_s` stands for the wait for a device."""
    model, batches = WORKLOADS[workload]()
    optimizer = paddle.optimizer.Adam(1e-5, parameters=model.parameters())
    marks, steps, leaked_bytes, started = [(0.0, 0)], 0, 0, time.monotonic()
    while True:
        for batch in batches():
            (model(batch) - 1).square().mean().backward()
            optimizer.step()
            optimizer.clear_grad()
            if after_step:
                after_step()
            if rest_s:
                time.sleep(rest_s)
            steps, now_s = steps + 1, time.monotonic() - started
            due_bytes = int(leak_mb_per_s * MB * (min(now_s, leak_s[1]) - leak_s[0])) - leaked_bytes
            if due_bytes >= 2**14:
                kept.append(b"x" * due_bytes)  # the planted leak
                leaked_bytes += due_bytes
            if now_s >= min(marks[-1][0] + 1, seconds) or steps == most_steps:
                marks.append((now_s, steps))
            if now_s >= seconds or steps == most_steps:
                return marks


@contextlib.contextmanager
def under_paddle_profiler():
    export = paddle.profiler.export_chrome_tracing("output")
    with paddle.profiler.Profiler(profile_memory=True, on_trace_ready=export) as profiler:
        yield profiler.step


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("seconds", type=float)
    parser.add_argument("leak_mb_per_s", type=float)
    parser.add_argument("--leak-from", type=float, default=0.0)
    parser.add_argument("--objects", type=int, default=0, help="live objects, besides those of Paddle")
    parser.add_argument("--unheld", action="store_true", help="no variable holds what leaks")
    parser.add_argument("--paddle-profiler", action="store_true")
    given = parser.parse_args()
    rows.extend({"id": f"row-{n}", "score": n / 7, "box": [n + 0.5]} for n in range(given.objects // 5))
    gc.collect()  # or the collection that those are due for would fall in a step
    longest_s, last_s = 0.0, None

    def after_step():
        nonlocal longest_s, last_s
        if profiler_step:
            profiler_step()
        while given.unheld and kept:
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(kept.pop()))
        now_s = time.monotonic()
        longest_s, last_s = max(longest_s, now_s - last_s), now_s

    with under_paddle_profiler() if given.paddle_profiler else contextlib.nullcontext() as profiler_step:
        started_s = last_s = time.monotonic()
        leak_s = (given.leak_from, float("inf"))
        marks = train(given.workload, given.seconds, given.leak_mb_per_s, leak_s, after_step=after_step)
    Path("timing.json").write_text(json.dumps({"marks": marks, "started_s": started_s, "longest_step_s": longest_s}))


if __name__ == "__main__":
    main()
