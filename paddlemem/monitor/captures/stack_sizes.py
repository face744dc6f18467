"""What each stack held in a window, whichever library traced it."""

from collections import defaultdict
from dataclasses import dataclass, field

from paddlemem.core.run.records import NativeFrame
from paddlemem.monitor.captures.frames import RawStack

SLICES = 12


@dataclass
class Sizes:
    surviving: list[int] = field(default_factory=lambda: [0] * SLICES)  # by the slice of time that they were born in
    peak: int = 0

    @property
    def weight(self) -> int:
        return max(sum(self.surviving), self.peak)


@dataclass
class Traced:
    start_s: float
    end_s: float
    # By stack and whether the memory is mapped. paddlemem's own allocations have the stack None.
    table: dict[tuple[RawStack | None, bool], Sizes] = field(default_factory=lambda: defaultdict(Sizes))
    native: dict[RawStack, tuple[tuple[NativeFrame, ...], int]] = field(default_factory=dict)  # with the bytes

    def slice_at(self, at_s: float) -> int:
        return min(int((at_s - self.start_s) / self._slice_s), SLICES - 1)

    def share_in_slice(self, start_s: float, end_s: float, index: int) -> float:
        edge_s = self.start_s + index * self._slice_s
        overlap_s = min(end_s, edge_s + self._slice_s) - max(start_s, edge_s)
        return overlap_s / (end_s - start_s) if overlap_s > 0 else 0.0

    @property
    def _slice_s(self) -> float:
        return (self.end_s - self.start_s) / SLICES
