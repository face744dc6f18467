"""When the graphs behind holders are sized. Times are busy time."""

from paddlemem.core.run.crash_files import read_back
from paddlemem.core.run.folder import RunFolder
from paddlemem.core.run.limits import Limits
from paddlemem.core.unpatched import os
from paddlemem.probe import counters

# Each measurement comes when the run is this many times as old as at the last, so a day has about thirty.
_AGE_RATIO = 1.5
# They may take this long, and this share of the time besides.
_FREE_S, _SHARE = 1.0, 0.005


class GraphSchedule:
    def __init__(self, folder: RunFolder, origin_s: float = 0.0) -> None:
        self._folder, self._origin_s = folder, origin_s
        self._next_age_s = self._spent_s = 0.0

    def is_due(self, busy_s: float) -> bool:
        age_s = busy_s - self._origin_s
        is_affordable = self._spent_s <= _FREE_S + _SHARE * age_s
        return age_s >= self._next_age_s and is_affordable and has_memory_for_a_copy(self._folder)

    def measured(self, busy_s: float, cost_s: float, has_result: bool) -> None:
        self._spent_s += cost_s
        if has_result:
            self._next_age_s = _AGE_RATIO * (busy_s - self._origin_s)


def has_memory_for_a_copy(folder: RunFolder) -> bool:
    """Even one that writes to every page."""
    limits, resident_bytes = read_back(folder.limits, Limits), counters.resident_bytes()
    return bool(limits and resident_bytes and limits.ceilings_bytes.get(str(os.getpid()), 0) >= 2 * resident_bytes)
