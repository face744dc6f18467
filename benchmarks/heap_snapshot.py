"""Time and memory of one heap snapshot on a heap of ten million objects, against a plain walk of the same heap.

python -m benchmarks.heap_snapshot
"""

import gc
import os
import re
import threading
import time
from pathlib import Path

from paddlemem.core.run.user_code import UserCode
from paddlemem.heap.snapshot import IN_WORKER, USUAL, HeapSnapshot

ROWS = [{"id": f"row-{index}", "score": index / 7, "box": [index + 0.5]} for index in range(2_000_000)]


def private_mib() -> float:
    return int(re.findall(r"Private_Dirty: +(\d+)", Path("/proc/self/smaps_rollup").read_text())[0]) / 1024


def snapshot(budget) -> float:
    with HeapSnapshot(UserCode.of_this_process({}), budget, threading.get_ident(), with_garbage=False) as taken:
        taken.take()
        return private_mib()


def plain_walk() -> float:
    seen, waiting = set(), [ROWS]
    while waiting:
        if id(each := waiting.pop()) not in seen:
            seen.add(id(each))
            waiting += gc.get_referents(each)
    return private_mib()


def main() -> None:
    """Each runs in a fork, so that the pages it touches count too."""
    ways = {
        "snapshot": lambda: snapshot(USUAL),
        "worker's snapshot": lambda: snapshot(IN_WORKER),
        "plain walk": plain_walk,
    }
    for name, way in ways.items():
        if not (child := os.fork()):
            started, before_mib = time.perf_counter(), private_mib()
            added_mib = way() - before_mib
            print(f"{name:16} {time.perf_counter() - started:6.2f} s {added_mib:6.0f} MiB", flush=True)
            os._exit(0)
        os.waitpid(child, 0)


if __name__ == "__main__":
    main()
