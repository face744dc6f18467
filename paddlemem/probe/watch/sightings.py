"""The lines that were seen to grow one holder, and how much each added."""

from dataclasses import dataclass, field

from paddlemem.core.run.user_code import RawFrame, UserCode
from paddlemem.heap.watch.gauge import Gauge
from paddlemem.probe.watch.attribution import Stack
from paddlemem.probe.watch.sot import is_generated

_GROWTHS_TO_SIZE = 2
_MOST_LINES = 32
# Items are sized roughly, so lines whose items are this many times smaller than the mean can still be all there is.
_SIZING_SLACK = 4


@dataclass
class _Line:
    stack: Stack  # of its first growth
    growths: int = 0
    amount: int = 0
    is_sure: bool = False
    item_bytes: list[float] = field(default_factory=list)

    @property
    def added(self) -> float:
        return self.amount * (sum(self.item_bytes) / len(self.item_bytes) if self.item_bytes else 1)


class Sightings:
    def __init__(self) -> None:
        self._lines: dict[RawFrame, _Line] = {}

    def add(self, stack: Stack, is_sure: bool, amount: int, gauge: Gauge, code: UserCode) -> None:
        stack = tuple(map(code.in_its_cell, stack))
        place = next((frame for frame in reversed(stack) if code.has(frame[1])), stack[-1] if stack else None)
        if place is None or is_generated(place[0]) or (place not in self._lines and len(self._lines) >= _MOST_LINES):
            return
        line = self._lines.setdefault(place, _Line(tuple(frame for frame in stack if not is_generated(frame[0]))))
        line.growths, line.amount, line.is_sure = line.growths + 1, line.amount + amount, line.is_sure or is_sure
        is_sized = gauge.unit == "items" and line.growths <= _GROWTHS_TO_SIZE
        if is_sized and (size := gauge.newest_bytes(amount, code)) is not None:
            line.item_bytes.append(size)

    def stacks(self) -> list[Stack]:
        """The line that added most comes first."""
        return [line.stack for line in sorted(self._believed(), key=lambda line: -line.added)]

    def explains(self, item_bytes: float) -> bool:
        """Whether these lines store items as large as the holder's. If not, a rarer line stores those."""
        sizes = (max(line.item_bytes, default=item_bytes) for line in self._believed())
        return any(_SIZING_SLACK * size >= item_bytes for size in sizes)

    def _believed(self) -> list[_Line]:
        """A line that only happened to run beside the store seldom does so twice."""
        return [line for line in list(self._lines.values()) if line.is_sure or line.growths > 1]
