"""Time of a healthy training loop with and without paddlemem, interleaved.

python benchmarks/overhead.py [rounds]
"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

# Name: the layers' width, the batch size and the number of steps.
WORKLOADS = {"small steps": (64, 32, 20_000), "large steps": (1024, 256, 600)}
TRAINING = """
import sys, time, paddle
width, batch, steps = map(int, sys.argv[1:])
model = paddle.nn.Sequential(paddle.nn.Linear(width, width), paddle.nn.ReLU(), paddle.nn.Linear(width, width))
optimizer = paddle.optimizer.Adam(parameters=model.parameters())
started = time.perf_counter()
for _ in range(steps):
    model(paddle.randn([batch, width])).square().mean().backward()
    optimizer.step()
    optimizer.clear_grad()
print(time.perf_counter() - started)
"""
RUNNERS = {
    "alone": [],
    "default": ["-m", "paddlemem", "run"],
    "--no-lines": ["-m", "paddlemem", "run", "--no-lines"],
}


def loop_seconds(runner: list[str], workload: tuple[int, int, int]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "train.py").write_text(TRAINING)
        command = [sys.executable, *runner, "train.py", *map(str, workload)]
        environment = {**os.environ, "OMP_NUM_THREADS": "1"}
        return float(subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True).stdout)


def main(rounds: int) -> None:
    for name, workload in WORKLOADS.items():
        times = [{label: loop_seconds(runner, workload) for label, runner in RUNNERS.items()} for _ in range(rounds)]
        alone_s = statistics.median(row["alone"] for row in times)
        print(f"{name}: {alone_s:.1f} s alone, {alone_s / workload[2] * 1000:.1f} ms a step")
        for label in list(RUNNERS)[1:]:
            ratios = [row[label] / row["alone"] for row in times]
            print(
                f"  {label:12} {statistics.median(ratios):.2f}x  ({min(ratios):.2f} to {max(ratios):.2f})", flush=True
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 3)
