"""What the probe's thread does at each tick: it counts busy time, and takes readings when no step does."""

import math

from paddlemem.core.budget import EARLY_S
from paddlemem.core.thresholds import MIN_STEPS
from paddlemem.probe import counters
from paddlemem.probe.at_steps import AtSteps
from paddlemem.probe.paddle.ops.windows import OpWindows
from paddlemem.probe.recorder import RESOLUTION, longest_gap_s

# Short enough to judge a loop of half a second; long enough to cost nothing in a run of a minute.
_SHORTEST_TICK_S = 0.002
_USUAL_TICK_S = 0.02
_LONGEST_EARLY_TICK_S = 0.25
_STEADY_TICK_S = 0.75
# With no step for this long, the thread takes the readings.
_READ_AFTER_S = 0.05
# With none for this long, and for this many usual steps, it also opens and closes the windows.
_STALLED_AFTER_S = 2.0
_STALLED_AFTER_STEPS = 3
# Without steps, heap snapshots begin after this many calls of a model, or this much work.
_LOOP_MODEL_CALLS = 2
_LOOP_S = 0.5
# Without steps, this much time stands for one when a holder is watched.
_WATCH_GAP_S = 0.1


class BetweenSteps:
    def __init__(self, at_steps: AtSteps, takes_snapshots: bool) -> None:
        self.is_idle = False
        self._at_steps, self._state, self._takes_snapshots = at_steps, at_steps.state, takes_snapshots
        self._last_reading_s = self._watch_at_s = 0.0

    def tick_s(self) -> float:
        state, clock, age_s = self._state, self._state.clock, self._state.age().busy_s
        if age_s >= EARLY_S and not (state.oom_guard or state.is_memray_on()):
            return _STEADY_TICK_S
        is_loop_without_steps = clock.doing in ("model", "other") and not state.activity.steps
        shortest_s = _SHORTEST_TICK_S if is_loop_without_steps else _USUAL_TICK_S
        return min(max(RESOLUTION * age_s, shortest_s), _LONGEST_EARLY_TICK_S)

    def tick(self) -> None:
        state, clock, now_s = self._state, self._state.clock, self._state.folder.now_s()
        since_step_s = now_s - max(state.activity.last_step_s or -math.inf, self._at_steps.resumed_s)
        previous = clock.doing
        doing = None if self.is_idle else "other" if since_step_s < _READ_AFTER_S else state.user_thread.doing()
        if doing == "model" and state.ops and state.ops.is_in_first_pass:
            doing = "building"
        clock.tick(now_s - state.stopwatch.paused_s, doing)
        state.recorder.track_spikes()
        state.models.tick(state.holders.has_seen_a_model)
        state.notify_ops(OpWindows.tick)
        if state.recorder.allocator and not (state.ops and state.ops.is_open):
            state.recorder.allocator.ended_threads.count_if_due(now_s)
        has_paused = since_step_s >= _STALLED_AFTER_STEPS * state.recorder.usual_step_s
        is_stalled = has_paused and since_step_s >= _STALLED_AFTER_S

        age_s = state.age().busy_s
        gap_s = longest_gap_s(now_s) if self.is_idle else min(RESOLUTION * age_s, longest_gap_s(now_s))
        # Later in a run only a cell's start or end is worth a reading of its own.
        has_changed = previous != doing and (age_s < EARLY_S or None in (previous, doing))
        if since_step_s >= _READ_AFTER_S and (now_s - self._last_reading_s >= gap_s or has_changed):
            self._last_reading_s = now_s
            # A run of few steps, and what follows the last step, are judged along time.
            with_heap = has_paused or state.activity.steps < MIN_STEPS
            state.pass_level_to_windows(state.recorder.take_reading(with_heap))
        is_loop = clock.model_calls >= _LOOP_MODEL_CALLS or clock.busy_s >= _LOOP_S
        if is_stalled and is_loop and clock.is_working and self._takes_snapshots:
            state.take_snapshot_if_due(counters.resident())
            state.measure_reclaimable()
        if is_stalled and not self.is_idle and now_s >= self._watch_at_s:
            self._watch_at_s = now_s + _WATCH_GAP_S
            state.stores.step_ended()
        if state.windows:
            is_stalled &= not (state.ops and state.ops.is_at_work)
            state.windows.tick(clock, is_stalled, is_importing=previous == doing == "importing")
