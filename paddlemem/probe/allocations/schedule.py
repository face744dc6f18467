"""When a memray window is worth its cost. Times are busy time."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from paddlemem.core.budget import EARLY_S
from paddlemem.core.run.records import Phase
from paddlemem.core.thresholds import NEGLIGIBLE_BYTES, START_UP_S, WARM_UP_SHARE
from paddlemem.probe.allocations.levels import Levels
from paddlemem.probe.allocations.phases import KEPT_BYTES, PhaseSuspicion

# The first steps load libraries, and each load inside a window costs a tenth of a second.
_FIRST_STEP = 3
_WINDOW_S = 1.0
# Enough where memory is level, and where known holders account for the growth.
_SHORT_WINDOW_S = 0.25
_WINDOW_STEPS = 6
_LONGEST_WINDOW_S = 30.0
# Tracing may take this long, and this share of the run besides.
_FREE_TRACING_S = 4.0
_TRACING_SHARE = 0.05
# A rise with no trend gets a window after this many times the last one's length: early in a run, and later.
_REST_RATIO, _LATE_REST_RATIO = 4.0, 1000.0
# Growth that comes and goes may have this many windows, and this many more each time that the run's age doubles.
_EARLY_WINDOWS, _WINDOWS_PER_DOUBLING = 12, 2
_WINDOWS_PER_GROWTH = 2
# A window with native frames is several times slower still. Another waits until the run is this many times as old.
_NATIVE_AGE_RATIO = 10
# Without steps, a loop shows in repeated model calls, or else in time.
_LOOP_MODEL_CALLS = 3
_LOOP_S = 1.0
# memray's own tables take some of this.
_LEVEL_BYTES = 2**19
_EARLY_TREND_INTERVAL_S, _TREND_INTERVAL_S = 1.0, 4.0


@dataclass(frozen=True)
class Progress:
    busy_s: float
    steps: int

    def since(self, origin: "Progress") -> "Progress":
        """Steps are counted afresh when a better source of them appears."""
        return Progress(self.busy_s - origin.busy_s, self.steps - origin.steps * (self.steps >= origin.steps))


START = Progress(0.0, 0)


class _Sizes(NamedTuple):
    busy_s: float = 0.0
    heap_bytes: int = 0
    address_space_bytes: int = 0


class Schedule:
    def __init__(self, origin: Progress = START, traced_before_s: float = 0.0) -> None:
        self._origin, self._traced_before_s = origin, traced_before_s
        self.explained_since_s: float | None = None  # since when known holders account for the growth
        self._are_lines_known = False  # the monitor has put all growth down to holders and their allocating lines
        self._openings_s: list[float] = []
        self._opened = origin
        self._closed_s = self._last_length_s = self._traced_s = 0.0
        self._is_open = self._has_risen = False
        self._in_window: list[_Sizes] = []  # the first and the last reading in the latest one
        # The first misses the heap's growth where malloc's free pages are not resident, and the second all else.
        self._levels, self._heap_levels = Levels(), Levels()
        self._fitted_s = 0.0
        self._growing_since_s: float | None = None
        self._wants_native_frames, self._native_after_s = False, 0.0
        self._phases = PhaseSuspicion()

    @property
    def needs_native_frames(self) -> bool:
        """Only while the growth goes on."""
        return self._wants_native_frames and self._growing_since_s is not None

    def want_native_frames(self, now: Progress) -> None:
        self._wants_native_frames = now.busy_s >= self._native_after_s

    def span_ended(self, phase: Phase) -> None:
        self._phases.span_ended(phase)

    def step_ended(self, level_bytes: int) -> None:
        self._phases.step_ended(level_bytes)

    def add_level(
        self, busy_s: float, level_bytes: int, heap_bytes: int | None = None, address_space_bytes: int | None = None
    ) -> None:
        if self._is_open and heap_bytes:
            self._in_window[1:] = [_Sizes(busy_s, heap_bytes, address_space_bytes or 0)]
        self._levels.add(busy_s, level_bytes)
        if heap_bytes:
            self._heap_levels.add(busy_s, heap_bytes)

    def refit(self, busy_s: float, are_lines_known: Callable[[], bool] = bool) -> None:
        interval_s = _EARLY_TREND_INTERVAL_S if busy_s - self._origin.busy_s < EARLY_S else _TREND_INTERVAL_S
        if busy_s - self._fitted_s < interval_s:
            return
        counters = self._levels, self._heap_levels
        starts_s = (levels.growing_since_s() for levels in counters)
        self._fitted_s, self._are_lines_known = busy_s, are_lines_known()
        self._growing_since_s = next((start_s for start_s in starts_s if start_s is not None), None)
        self._has_risen = any(levels.floor_rise_bytes(self._closed_s, busy_s) >= KEPT_BYTES for levels in counters)

    def wants_window_at_step(self, now: Progress) -> bool:
        has_begun = now.since(self._origin).steps >= _FIRST_STEP
        return has_begun and (self._routine_is_due(now) or self._growth_is_untraced(now))

    def wants_window_between_steps(self, now: Progress, model_calls: int, has_paddle: bool) -> bool:
        is_loop = model_calls >= _LOOP_MODEL_CALLS or (now.busy_s >= _LOOP_S and not has_paddle)
        return (is_loop and not now.steps and self._routine_is_due(now)) or self._growth_is_untraced(now)

    def wants_window_for_span(self, phase: Phase) -> bool:
        return self._phases.is_worth_tracing(phase)

    def is_window_full(self, now: Progress, needs_steps: bool) -> bool:
        has_steps = not needs_steps or self.steps_in_window(now) >= _WINDOW_STEPS
        length_s = _SHORT_WINDOW_S if self._is_level or self._has_seen_holders else _WINDOW_S
        return has_steps and now.busy_s - self._opened.busy_s >= length_s

    def may_end_early(self, now: Progress) -> bool:
        """Only the first may, since a short run could be over before it is."""
        has_steps = not now.steps or self.steps_in_window(now) >= _WINDOW_STEPS
        return len(self._openings_s) == 1 and has_steps and now.busy_s - self._opened.busy_s >= _SHORT_WINDOW_S

    def is_window_overdue(self, now: Progress) -> bool:
        return now.busy_s - self._opened.busy_s >= _LONGEST_WINDOW_S

    def steps_in_window(self, now: Progress) -> int:
        return now.steps - self._opened.steps

    def window_opened(self, now: Progress) -> None:
        if self.needs_native_frames:
            self._wants_native_frames, self._native_after_s = False, _NATIVE_AGE_RATIO * now.busy_s
        self._opened, self._is_open, self._in_window = now, True, []
        self._openings_s.append(now.busy_s)

    def window_closed(self, now: Progress) -> None:
        self._closed_s, self._last_length_s = now.busy_s, now.busy_s - self._opened.busy_s
        self._traced_s += self._last_length_s
        self._is_open = self._has_risen = False

    def traced_s(self, now: Progress) -> float:
        open_s = now.busy_s - self._opened.busy_s if self._is_open else 0.0
        return self._traced_before_s + self._traced_s + open_s

    def _is_affordable(self, now: Progress) -> bool:
        age_s = now.since(self._origin).busy_s
        most = _EARLY_WINDOWS + _WINDOWS_PER_DOUBLING * math.log2(max(age_s / EARLY_S, 1))
        return len(self._openings_s) < most and self._traced_s <= _FREE_TRACING_S + _TRACING_SHARE * age_s

    def _is_useful(self, now: Progress) -> bool:
        """A window that has come to lie in the run's warm-up can show only a line that the source links to a holder."""
        if self._are_lines_known:
            return False
        is_in_warm_up = now.busy_s >= max(self._opened.busy_s / WARM_UP_SHARE, START_UP_S)
        return (is_in_warm_up or not self._has_seen_holders) and self._is_affordable(now)

    @property
    def _is_level(self) -> bool:
        """Mapped memory shows in the address space alone."""
        change = self._change_in_window
        has_risen = change.heap_bytes >= _LEVEL_BYTES or change.address_space_bytes >= NEGLIGIBLE_BYTES
        return self._growing_since_s is None and change.busy_s >= _SHORT_WINDOW_S / 2 and not has_risen

    @property
    def _change_in_window(self) -> _Sizes:
        """From the first reading in the latest window to the last."""
        readings = self._in_window or [_Sizes()]
        return _Sizes(*map(operator.sub, readings[-1], readings[0]))

    @property
    def _has_seen_holders(self) -> bool:
        """The latest window opened while the holders that explain the growth were growing, and saw a rise."""
        since_s, has_risen = self.explained_since_s, self._change_in_window.heap_bytes >= KEPT_BYTES
        return since_s is not None and has_risen and self._openings_s[-1] >= since_s

    def _routine_is_due(self, now: Progress) -> bool:
        age, opened = now.since(self._origin), self._opened.since(self._origin)
        if self._openings_s and age.steps >= _FIRST_STEP > opened.steps:
            return True  # the windows so far saw only the set-up
        rest_ratio = _REST_RATIO if age.busy_s < EARLY_S else _LATE_REST_RATIO
        rested_s = self._closed_s + rest_ratio * max(self._last_length_s, _WINDOW_S)
        has_rested = now.busy_s >= rested_s and age.busy_s >= 2 * opened.busy_s
        return not self._openings_s or (self._has_risen and has_rested and self._is_useful(now))

    def _growth_is_untraced(self, now: Progress) -> bool:
        since_s = self._growing_since_s
        if since_s is None or now.busy_s < self._closed_s + max(self._last_length_s, _WINDOW_S):
            return False
        traced = sum(opened_s >= since_s for opened_s in self._openings_s[-_WINDOWS_PER_GROWTH:])
        return self.needs_native_frames or (traced < _WINDOWS_PER_GROWTH and self._is_useful(now))


class WorkerSchedule(Schedule):
    """A worker is traced once it has grown, and again each time that its growth has doubled since."""

    def __init__(self) -> None:
        super().__init__()
        self.grown_bytes = self._traced_bytes = 0

    def window_closed(self, now: Progress) -> None:
        super().window_closed(now)
        self._traced_bytes = self.grown_bytes

    def wants_window_at_step(self, now: Progress) -> bool:
        return self.grown_bytes >= max(2 * self._traced_bytes, KEPT_BYTES) and self._is_affordable(now)


class ContinuousSchedule(Schedule):
    """A window is closed only when it must be, and the next opens at once."""

    def wants_window_at_step(self, now: Progress) -> bool:
        return now.steps >= _FIRST_STEP

    def wants_window_between_steps(self, now: Progress, model_calls: int, has_paddle: bool) -> bool:
        return True

    def is_window_full(self, now: Progress, needs_steps: bool) -> bool:
        return False

    def may_end_early(self, now: Progress) -> bool:
        return False
