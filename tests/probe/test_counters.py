import mmap
import tempfile

import pytest

from paddlemem.core import shared_memory
from paddlemem.probe import counters
from tests.manual_clock import ManualClock
from tests.support import MIB


def test_a_costly_heap_reading_is_repeated_only_when_its_cost_is_a_small_share_of_the_time(monkeypatch):
    clock = ManualClock()
    heap, before = counters.HeapCounter(clock.now_s), counters.HeapCounter().read(busy_s=60)
    kept = bytes(50 * 2**20)
    cpu_clock = iter([0.0, 0.3, 0.3, 0.6])
    monkeypatch.setattr(counters.time, "thread_time", lambda: next(cpu_clock))
    assert heap.read(busy_s=60) - before == pytest.approx(len(kept), rel=0.05)
    clock.advance(149)
    assert heap.read(busy_s=60) is None
    clock.advance(2)
    assert heap.read(busy_s=60) > before


def test_mappings_are_listed_soon_for_pinned_memory_and_seldom_for_a_loaders_batches(monkeypatch):
    clock, listings, memory = ManualClock(), [], shared_memory.NamelessSharedMemory()
    read = shared_memory.proc.process_file
    monkeypatch.setattr(shared_memory.proc, "process_file", lambda pid, name: listings.append(name) or read(pid, name))
    monkeypatch.setattr(shared_memory.time, "monotonic", clock.now_s)
    monkeypatch.setattr(shared_memory.time, "thread_time", lambda: listings.count("maps") / 1000)

    def seen_with(mapping):
        mapping.write(bytes(len(mapping)))
        clock.advance(0.1)
        return memory.resident_bytes("self", file_bytes=len(mapping))

    for step in range(30):
        with tempfile.TemporaryFile(dir="/dev/shm") as batch:
            batch.truncate((2 - step % 2) * MIB)
            with mmap.mmap(batch.fileno(), 0) as mapping:
                before_bytes = seen_with(mapping)
    assert listings.count("maps") <= 4
    with mmap.mmap(-1, 8 * MIB) as pinned:
        assert seen_with(pinned) - before_bytes == pytest.approx(8 * MIB, rel=0.1)
