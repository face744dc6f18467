"""Keeps a series to a bounded length: finest at its newest end, and with the lows and highs of every span."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from paddlemem.core.run.records import GpuSample, MachineSample, PhaseSpan, Reading

T = TypeVar("T")

# At detail 1, a span is no longer than these shares of the whole series and of its own distance from the end.
_SHARE_OF_WHOLE, _SHARE_OF_DISTANCE = 1 / 64, 1 / 16
_SHORTEST_SPAN_S = 2**-10
_LEFT_ALONE = 600
_REGROWTH = 1.25


@dataclass(frozen=True)
class Thinning(Generic[T]):
    """What is kept of one kind of record. Records are chosen, never averaged."""

    time_s: Callable[[T], float]
    lows: Sequence[Callable[[T], int | None]] = ()
    highs: Sequence[Callable[[T], int | None]] = ()
    group: Callable[[T], Hashable] = lambda _: None  # each group is thinned by itself

    def extremes(self, items: Sequence[T]) -> list[T]:
        return [items[index] for index in sorted(self._extremes(items, range(len(items))))]

    def thinned(self, items: Sequence[T], detail: int = 1) -> list[T]:
        """Spans are powers of two and lie on one grid, so thinning again only joins them."""
        end_s = self.time_s(items[-1])
        longest_s = _SHARE_OF_WHOLE * (end_s - self.time_s(items[0]))
        spans: dict[tuple[Hashable, int, float], list[int]] = defaultdict(list)
        for index, item in enumerate(items):
            at_s = self.time_s(item)
            length_s = min(_SHARE_OF_DISTANCE * (end_s - at_s), longest_s) / detail
            power = math.floor(math.log2(max(length_s, _SHORTEST_SPAN_S)))
            spans[self.group(item), power, at_s // 2.0**power].append(index)
        ends = {group: indexes[-1] for (group, *_), indexes in spans.items()}
        kept = {0, *ends.values()}.union(*(self._extremes(items, indexes) for indexes in spans.values()))
        return [items[index] for index in sorted(kept)]

    def _extremes(self, items: Sequence[T], indexes: Sequence[int]) -> set[int]:
        """Of equals, the first is the low and the last the high, so that a level series keeps its two ends."""
        found = set()
        for choose, values in ((min, self.lows), (max, self.highs)):
            for value in values:
                if known := [(level, index) for index in indexes if (level := value(items[index])) is not None]:
                    found.add(choose(known)[1])
        return found or {indexes[-1]}


class Thinner:
    """Thins lists in place as they grow, each often enough to stay bounded and seldom enough to cost little."""

    def __init__(self, detail: int) -> None:
        self._detail = detail
        self._due_at: dict[int, float] = {}

    def append(self, items: list[T], item: T, thinning: Thinning[T]) -> None:
        items.append(item)
        if len(items) > max(_LEFT_ALONE * self._detail, self._due_at.get(id(items), 0)):
            items[:] = thinning.thinned(items, self._detail)
            self._due_at[id(items)] = _REGROWTH * len(items)


def total_pss_bytes(sample: MachineSample) -> int:
    return sum(group.pss_bytes for group in sample.groups)


def _carried_by_workers_bytes(sample: MachineSample) -> int:
    return sum(group.carried_bytes for group in sample.groups if group.role == "worker")


def _allocated_bytes(reading: Reading) -> int | None:
    return sum(device.allocated_bytes for device in reading.devices) if reading.devices else None


def _highest_bytes(reading: Reading) -> int | None:
    """On the devices, or else of the tensors in RAM."""
    return (
        sum(d.highest_bytes or d.allocated_bytes for d in reading.devices) if reading.devices else reading.tensor_bytes
    )


SAMPLES = Thinning[MachineSample](
    lambda sample: sample.at_s,
    lows=(total_pss_bytes, _carried_by_workers_bytes),
    highs=(total_pss_bytes, lambda sample: sample.shm_bytes),
)
# Along busy time, so that hours between cells do not crowd the cells out.
READINGS = Thinning[Reading](
    lambda reading: reading.busy_s,
    lows=(lambda reading: reading.resident_bytes, lambda reading: reading.heap_bytes, _allocated_bytes),
    highs=(lambda reading: reading.resident_bytes, lambda reading: reading.heap_bytes, _highest_bytes),
    group=lambda reading: reading.at_step,
)
GPU_SAMPLES = Thinning[GpuSample](
    lambda sample: sample.at_s, lows=(lambda sample: sample.used_bytes,), highs=(lambda sample: sample.used_bytes,)
)
SPANS = Thinning[PhaseSpan](lambda span: span.end_s, group=lambda span: span.phase)
