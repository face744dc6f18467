"""How often a run is measured as it gets older. docs/performance.md has the figures that this gives."""

from dataclasses import dataclass

# A short cell needs its answer too, so this much of a run is measured densely.
EARLY_S = 45.0
# Training that begins this late, and a cell that does, is measured as densely as a new run.
RESTART_SCHEDULE_AFTER_S = 15.0
# Later, what is written down covers this share of the run so far.
_RESOLUTION = 1 / 1000


@dataclass(frozen=True)
class TimeShare:
    """The part of the time that one kind of work may take."""

    early: float
    steady: float

    def rest_s(self, cost_s: float, age_s: float) -> float:
        """The time from the start of work that took `cost_s` to the next."""
        return cost_s / (self.early if age_s < EARLY_S else self.steady)

    def nearest_rest_s(self, cost_s: float, wanted_s: float) -> float:
        """As near to `wanted_s` as leaves the work a share between the two."""
        return min(max(wanted_s, cost_s / self.early), cost_s / self.steady)


@dataclass(frozen=True)
class Poll:
    """How long to wait between two polls."""

    early_s: float
    steady_s: float

    def wait_s(self, age_s: float) -> float:
        return self.early_s if age_s < EARLY_S else self.steady_s


def record_gap_s(age_s: float, shortest_s: float, longest_s: float) -> float:
    return min(max(_RESOLUTION * age_s, shortest_s), longest_s)


class HighWaterMark:
    """Tells a new high, which is worth writing down at once. Each must beat the last by a ratio, so they stay few."""

    def __init__(self, ratio: float) -> None:
        self._ratio, self._level = ratio, 0.0

    def is_beaten_by(self, level: float) -> bool:
        is_beaten = level > self._ratio * self._level
        self._level = level if is_beaten else self._level
        return is_beaten
