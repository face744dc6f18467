"""When PSS is worth reading, which stalls its target for about 12 ms a GB. Cheap counters carry it in between."""

from collections.abc import Mapping

from paddlemem.core.budget import TimeShare
from paddlemem.core.thresholds import NEGLIGIBLE_BYTES

# By pid, how far PSS and private memory are from the anonymous pages. This is all that a reading adds.
Offsets = Mapping[int, tuple[int, int]]

_TIME_SHARE = TimeShare(0.02, 0.003)
# Only these readings show the pages that workers copy, and a short run needs enough of them too.
_TIME_SHARE_WITH_WORKERS = TimeShare(0.2, 0.003)
_GAP = 1 / 12  # of the time since the start, or since the first worker came


class PssSchedule:
    def __init__(self, started_s: float) -> None:
        self._started_s = started_s
        self._workers_since_s: float | None = None
        self._read_s: float | None = None
        self._cost_s = self._changed_s = 0.0
        self._offsets: Offsets = {}  # at their last change

    @property
    def has_read(self) -> bool:
        return self._read_s is not None

    def is_due(self, now_s: float, has_workers: bool, have_processes_changed: bool) -> bool:
        """While readings tell nothing new, each waits as long as that has lasted."""
        if has_workers and self._workers_since_s is None:
            self._workers_since_s = now_s
        if self._read_s is None:
            return True
        age_s = now_s - (self._started_s if self._workers_since_s is None else self._workers_since_s)
        unchanged_s = 0.0 if have_processes_changed else self._read_s - self._changed_s
        share = _TIME_SHARE_WITH_WORKERS if has_workers or have_processes_changed else _TIME_SHARE
        return now_s - self._read_s >= share.nearest_rest_s(self._cost_s, max(_GAP * age_s, unchanged_s))

    def read(self, now_s: float, cost_s: float, offsets: Offsets) -> None:
        self._read_s, self._cost_s = now_s, cost_s
        if offsets.keys() != self._offsets.keys() or _distance_bytes(offsets, self._offsets) >= NEGLIGIBLE_BYTES:
            self._offsets, self._changed_s = offsets, now_s


def _distance_bytes(new: Offsets, old: Offsets) -> int:
    return sum(max(abs(now - then) for now, then in zip(new[pid], old[pid], strict=True)) for pid in new)
