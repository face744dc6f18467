"""When a heap snapshot is worth its cost. Times are busy time."""

import collections

from paddlemem.core.budget import EARLY_S
from paddlemem.probe.allocations.schedule import START, Progress

GROWN_BYTES = 2**20
# Heap snapshots come at these shares of the time so far, or of the time that the growth has lasted.
_STABLE_GAP, _EXPLAINED_GAP, _GROWING_GAP = 1 / 2, 1 / 3, 1 / 12
_SHORTEST_GAP_S, _NEW_GROWTH_GAP_S = 0.02, 10.0
# They are never further apart than this, or than this share of a long run.
_LONGEST_GAP = (120.0, 0.01)
_STEP_RATIO = 1.5
# They may take this long, and this share of the time besides.
_STABLE_COST, _GROWING_COST = (0.4, 0.001), (2.5, 0.01)
# A holder needs three heap snapshots, so after significant growth, up to this many are taken whatever they cost.
_SNAPSHOTS_AT_ANY_COST = 4
_SIGNIFICANT_BYTES = 4 * 2**20
# Later in a run, growth is a floor over this long that is above the floors at this many snapshots. A cycle is not.
_FLOOR_S, _FLOORS_KEPT = 4.0, 4
_RELEASE_BYTES = 16 * 2**20
# A fast leak may end the run before its floor shows it. So a level this far above any so far gets a snapshot at once.
_SURGE_SHARE, _SURGE_BYTES = 0.05, 16 * 2**20


class SharedBatches:
    """A batch from a worker is in no counter of this process until it is read. Only heap snapshots see it."""

    def __init__(self) -> None:
        self._seen = collections.deque[tuple[int, int]]([(0, 0)] * 3, maxlen=3)  # steps and bytes

    def add(self, steps: int, size_bytes: int) -> None:
        self._seen.append((steps, size_bytes))

    def expected_bytes(self, steps: int) -> int:
        """What has risen twice in a row is taken to go on, so that another heap snapshot comes to look."""
        (first_steps, first), (_, middle), (last_steps, last) = self._seen
        if not (first < middle < last and first_steps < last_steps <= steps):
            return last
        return last + (last - first) * (steps - last_steps) // (last_steps - first_steps)


class SnapshotSchedule:
    def __init__(self, origin: Progress = START, level_bytes: int = 0, expects_growth: bool = False) -> None:
        """`expects_growth` is for a process that has grown for long, perhaps too slowly to show it soon."""
        self._origin, self._expects_growth = origin, expects_growth
        self.level_bytes = level_bytes  # at the last heap snapshot
        self._floors = collections.deque[int](maxlen=_FLOORS_KEPT)
        self._troughs = collections.deque[int](maxlen=_FLOORS_KEPT)  # the lowest floor after each of those snapshots
        self._lows = collections.deque[tuple[float, int]](maxlen=2)  # of this span of time, and the one before
        self._steps = self._count_on_growth = self._highest_bytes = 0
        self._taken_s = 0.0
        self._growing_since_s: float | None = None

    def taken(self, busy_s: float) -> None:
        self._taken_s = busy_s - self._origin.busy_s

    def grant(
        self, now: Progress, level_bytes: int, spent_s: float, is_after_span: bool, is_explained: bool = False
    ) -> bool:
        """Whether to take one now, in which case it counts as taken.

        Early in a run, growth over an evaluation, a checkpoint or a burst of steps brings the heap snapshot forward.
        Growth that `is_explained` by known holders does so only over an evaluation or a checkpoint.
        """
        now = now.since(self._origin)
        busy_s, is_early, floor_bytes = now.busy_s, now.busy_s < EARLY_S, self._floor_bytes(now.busy_s, level_bytes)
        self._follow_release(floor_bytes, level_bytes)
        risen_bytes = level_bytes - self.level_bytes if is_early else floor_bytes - max(self._floors, default=0)
        is_surge = level_bytes - self._highest_bytes >= max(_SURGE_SHARE * self._highest_bytes, _SURGE_BYTES)
        is_growing = is_surge or risen_bytes >= GROWN_BYTES
        is_urgent = is_growing and (is_after_span or now.steps > _STEP_RATIO * self._steps) if is_early else is_surge
        is_urgent &= is_after_span or not is_explained
        is_growing |= is_early and self._expects_growth
        free_s, cost_share = _GROWING_COST if is_growing else _STABLE_COST
        # The free time is given out slowly, or a costly heap snapshot would use it all before the leak has shown.
        is_affordable = spent_s <= free_s * min(0.3 + busy_s / 6, 1) + cost_share * busy_s
        is_significant = risen_bytes >= _SIGNIFICANT_BYTES and now.steps >= 2 * self._steps
        is_needed = is_significant and self._count_on_growth < _SNAPSHOTS_AT_ANY_COST
        is_due = is_urgent or busy_s - self._taken_s >= self._gap_s(now, is_growing, is_explained)
        if self._floors and not (is_due and (is_affordable or is_needed)):
            return False
        self._count_on_growth += is_significant and not is_affordable
        self._growing_since_s = (self._growing_since_s or busy_s) if is_growing else None
        self._floors.append(floor_bytes)
        self._troughs.append(floor_bytes)
        self.level_bytes, self._steps = level_bytes, now.steps
        self._highest_bytes = max(self._highest_bytes, level_bytes)
        return True

    def _follow_release(self, floor_bytes: int, level_bytes: int) -> None:
        """Old levels would hide a leak that follows a release. A cycle only comes down to troughs seen before."""
        if self._troughs:
            if floor_bytes <= min(self._troughs) - _RELEASE_BYTES:
                self._floors.extend([floor_bytes] * _FLOORS_KEPT)
                self._highest_bytes = level_bytes
            self._troughs[-1] = min(self._troughs[-1], floor_bytes)

    def _floor_bytes(self, busy_s: float, level_bytes: int) -> int:
        span = busy_s // _FLOOR_S
        if self._lows and self._lows[-1][0] == span:
            level_bytes = min(level_bytes, self._lows.pop()[1])
        self._lows.append((span, level_bytes))
        return min(self._lows[0][1], level_bytes)

    def _gap_s(self, now: Progress, is_growing: bool, is_explained: bool) -> float:
        # Without steps, time is the axis of the trend, and each heap snapshot bends it a little.
        share = _GROWING_GAP if is_growing and now.steps else _STABLE_GAP
        longest_s = max(_LONGEST_GAP[0], _LONGEST_GAP[1] * now.busy_s)
        if is_explained:
            share = max(share, _EXPLAINED_GAP)
        elif is_growing:
            grown_for_s = now.busy_s - (self._growing_since_s or now.busy_s)
            longest_s = min(max(_GROWING_GAP * grown_for_s, _NEW_GROWTH_GAP_S), longest_s)
        return min(max(share * now.busy_s, _SHORTEST_GAP_S), longest_s)
