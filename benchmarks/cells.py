"""In a real kernel: loading the extension, a ten-second cell, and 200 profiled cells one after another.

python -m benchmarks.cells [short | many ...]
"""

import contextlib
import statistics
import sys
import tempfile
import time

import psutil

from benchmarks.running import MB, TRAINING, spread
from tests.kernel import Kernel

SET_UP = f"import sys; sys.path.append({str(TRAINING.parent)!r}); from training import train"


@contextlib.contextmanager
def fresh_kernel():
    with tempfile.TemporaryDirectory() as folder, Kernel(folder) as kernel:
        kernel.run(SET_UP)
        yield kernel


def timed_s(kernel: Kernel, code: str) -> float:
    started = time.monotonic()
    outcome = kernel.run(code)
    assert outcome.status == "ok", outcome.traceback
    return time.monotonic() - started


def one_cell(workload: str, leak_mb_per_s: int) -> dict[str, float]:
    """The cell has a fixed number of steps, and is the first to be profiled in its kernel."""
    with fresh_kernel() as kernel:
        process = psutil.Process(kernel.manager.provisioner.pid)
        kernel.run(f"train({workload!r}, 1)")
        alone_s, steps = kernel.value(f"train({workload!r}, 10)[-1]")
        before_bytes, load_s = process.memory_info().rss, timed_s(kernel, "%load_ext paddlemem")
        cell_s = timed_s(kernel, f"%%paddlemem\nmarks = train({workload!r}, 100, {leak_mb_per_s}, most_steps={steps})")
        loop_s = kernel.value("marks[-1][0]")
        added_bytes = process.memory_info().rss - before_bytes - leak_mb_per_s * MB * loop_s
        cost = kernel.last_report()["cost"]
    figures = {
        "%load_ext, s": load_s,
        "longer by, s": cell_s - alone_s,
        "before and after the loop, s": cell_s - loop_s,
    }
    return {**figures, **cost, "added, MB": added_bytes / MB}


def short(rounds: int = 3) -> None:
    for workload, leak_mb_per_s in (("mlp", 0), ("transformer", 0), ("transformer", 5)):
        rows = [one_cell(workload, leak_mb_per_s) for _ in range(rounds)]
        print(f"{workload}, leaking {leak_mb_per_s} MB/s")
        for name in rows[0]:
            print(f"  {name:30} {spread((row[name] for row in rows), '.2f')}", flush=True)


def many(cells: int = 200) -> None:
    with fresh_kernel() as kernel:
        process, rows = psutil.Process(kernel.manager.provisioner.pid), []
        kernel.run("%load_ext paddlemem")
        for number in range(cells):
            took_s = timed_s(kernel, f"%%paddlemem\ntrain('mlp', 100, most_steps=30);  # {number}")
            rows.append((took_s, process.memory_info().rss / MB, process.num_threads(), process.num_fds()))
        for end in (20, cells // 2, cells):
            took_s, size_mb, threads, fds = map(statistics.median, zip(*rows[end - 10 : end], strict=True))
            print(f"cells {end - 9} to {end}: {took_s:.2f} s, {size_mb:.0f} MB, {threads:g} threads, {fds:g} files")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (short, many)}
    for name in sys.argv[1:] or parts:
        parts[name]()
