"""What the probe's thread does at each tick: it keeps busy time, and stands in for steps that do not come."""

import math

from paddlemem.pace import EARLY_S
from paddlemem.probe import counters
from paddlemem.probe.at_steps import AtSteps
from paddlemem.probe.ops.windows import OpWindows
from paddlemem.probe.recorder import RESOLUTION, longest_gap_s

# Short enough to judge a loop of half a second; long enough to cost nothing in a run of a minute.
_SHORTEST_TICK_S = 0.002
_RESTING_TICK_S = 0.02
_LONGEST_EARLY_TICK_S = 0.25
# What happened a second before a kill must be on disk.
_STEADY_TICK_S = 0.75
# With no step for this long, the thread takes the readings.
_LOOK_AFTER_S = 0.05
# With none for this long, and for this many usual steps, it also opens and closes the windows.
_STALLED_AFTER_S = 2.0
_STALLED_AFTER_STEPS = 3
# Without steps, censuses begin after this many calls of a model, or this much work.
_LOOP_MODEL_CALLS = 2
_LOOP_S = 0.5


class BetweenSteps:
    def __init__(self, at_steps: AtSteps, takes_censuses: bool) -> None:
        self.is_idle = False
        self._at_steps, self._parts, self._takes_censuses = at_steps, at_steps.parts, takes_censuses
        self._looked_s = 0.0

    def tick_s(self) -> float:
        parts, clock, age_s = self._parts, self._parts.clock, self._parts.age().busy_s
        if age_s >= EARLY_S and not (parts.headroom or parts.is_memray_on()):
            return _STEADY_TICK_S
        is_loop_without_steps = clock.doing in ("model", "other") and not parts.activity.steps
        shortest_s = _SHORTEST_TICK_S if is_loop_without_steps else _RESTING_TICK_S
        return min(max(RESOLUTION * age_s, shortest_s), _LONGEST_EARLY_TICK_S)

    def tick(self) -> None:
        parts, clock, now_s = self._parts, self._parts.clock, self._parts.folder.now_s()
        since_step_s = now_s - max(parts.activity.last_step_s or -math.inf, self._at_steps.resumed_s)
        was_doing = clock.doing
        doing = None if self.is_idle else "other" if since_step_s < _LOOK_AFTER_S else parts.user_thread.doing()
        clock.tick(now_s - parts.stopwatch.paused_s, doing)
        parts.recorder.look_for_spikes()
        parts.tell_ops(OpWindows.tick)
        is_stalled = since_step_s >= max(_STALLED_AFTER_S, _STALLED_AFTER_STEPS * parts.recorder.usual_step_s)

        age_s = parts.age().busy_s
        gap_s = longest_gap_s(now_s) if self.is_idle else min(RESOLUTION * age_s, longest_gap_s(now_s))
        # Later in a run only a cell's start or end is worth a reading of its own.
        has_changed = was_doing != doing and (age_s < EARLY_S or None in (was_doing, doing))
        if since_step_s >= _LOOK_AFTER_S and (now_s - self._looked_s >= gap_s or has_changed):
            self._looked_s = now_s
            parts.tell_windows(parts.recorder.look(with_heap=is_stalled))
        is_loop = clock.model_calls >= _LOOP_MODEL_CALLS or clock.busy_s >= _LOOP_S
        if is_stalled and is_loop and clock.is_working and self._takes_censuses:
            parts.take_census_if_due(counters.resident())
        if parts.windows:
            is_stalled &= not (parts.ops and parts.ops.is_at_work)
            parts.windows.tick(clock, is_stalled, is_importing=was_doing == doing == "importing")
