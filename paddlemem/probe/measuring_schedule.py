"""How long quick steps are only counted before the next is measured. Times are busy time."""

from paddlemem.core.budget import EARLY_S
from paddlemem.probe.snapshot_schedule import GROWN_BYTES

# Shares of the time so far: as a rule, and where a reading would tell nothing new.
_USUAL_GAP, _UNEVENTFUL_GAP = 0.003, 0.03
_LONGEST_GAP_S = 0.25


class MeasuringSchedule:
    def __init__(self) -> None:
        self._level_bytes, self._level_since_s = 0, 0.0

    def gap_s(self, age_s: float, level_bytes: int, is_explained: bool) -> float:
        """After a measured step. Nothing is new while memory stays level, or known holders account for its growth."""
        if abs(level_bytes - self._level_bytes) >= GROWN_BYTES or age_s < self._level_since_s:
            self._level_bytes, self._level_since_s = level_bytes, age_s
        if age_s >= EARLY_S:
            return _LONGEST_GAP_S
        uneventful_s = age_s if is_explained else age_s - self._level_since_s
        return min(max(_USUAL_GAP * age_s, _UNEVENTFUL_GAP * uneventful_s), _LONGEST_GAP_S)
