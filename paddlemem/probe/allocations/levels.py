"""The probe's own view of whether memory grows, which decides on memray windows. Times are busy time."""

from paddlemem.core import trend
from paddlemem.core.run.thinning import Thinner, Thinning
from paddlemem.core.thresholds import MIN_POINTS

_POINTS = Thinning[tuple[float, int]](lambda point: point[0], (lambda point: point[1],), (lambda point: point[1],))


class Levels:
    """The readings of one counter."""

    def __init__(self) -> None:
        self._thinner = Thinner(1)
        self._points: list[tuple[float, int]] = []

    def add(self, busy_s: float, size_bytes: int) -> None:
        if not self._points or busy_s > self._points[-1][0]:
            self._thinner.append(self._points, (busy_s, size_bytes), _POINTS)

    def growing_since_s(self) -> float | None:
        if len(self._points) < MIN_POINTS:
            return None
        times_s, sizes = zip(*self._points, strict=True)
        found = trend.fit(times_s, sizes)
        return found.growth.start if found.growth and found.shape != "noisy" else None

    def floor_rise_bytes(self, start_s: float, end_s: float) -> int:
        """How far the lowest level of the later half of that time is above that of all of it."""
        since = [(at_s, size_bytes) for at_s, size_bytes in self._points if at_s > start_s]
        lately = [size_bytes for at_s, size_bytes in since if at_s >= (start_s + end_s) / 2]
        return min(lately) - min(size_bytes for _, size_bytes in since) if lately else 0
