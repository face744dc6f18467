import pytest

from paddlemem.probe import counters
from tests.manual_clock import ManualClock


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
