"""In a real kernel, 200 profiled cells one after another.

python -m benchmarks.cells
"""

import contextlib
import statistics
import tempfile
import time

import psutil

from benchmarks.running import MB, TRAINING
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


def ten_second_cell(workload: str, leak_mb_per_s: int) -> dict[str, float]:
    """It has a fixed number of steps, and is the first to be profiled in its kernel."""
    with fresh_kernel() as kernel:
        process = psutil.Process(kernel.manager.provisioner.pid)
        kernel.run(f"train({workload!r}, 1)")
        alone_s, steps = kernel.value(f"train({workload!r}, 10, {leak_mb_per_s})[-1]")
        before_bytes, load_s = process.memory_info().rss, timed_s(kernel, "%load_ext paddlemem")
        cell_s = timed_s(kernel, f"%%paddlemem\nmarks = train({workload!r}, 100, {leak_mb_per_s}, most_steps={steps})")
        added_bytes = process.memory_info().rss - before_bytes - leak_mb_per_s * MB * kernel.value("marks[-1][0]")
    return {"load_s": load_s, "added_s": cell_s - alone_s, "added_mb": added_bytes / MB}


def empty_cells_s() -> tuple[float, float]:
    """The first in a kernel that has Paddle loaded, and the second."""
    with fresh_kernel() as kernel:
        kernel.run("%load_ext paddlemem")
        plain_s = timed_s(kernel, "pass")
        return timed_s(kernel, "%%paddlemem\npass") - plain_s, timed_s(kernel, "%%paddlemem\npass") - plain_s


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
    many()
