"""What the probe does on the training loop's own thread."""

import math
import sys
from collections.abc import Callable

from paddlemem.core.run.folder import RunFolder
from paddlemem.core.run.records import Phase, PhaseSpan, RankFound
from paddlemem.core.run.user_code import CellSource
from paddlemem.core.unpatched import get_ident
from paddlemem.probe import counters
from paddlemem.probe.measuring_schedule import MeasuringSchedule
from paddlemem.probe.paddle.hooks import rank_in_job
from paddlemem.probe.paddle.ops.windows import OpWindows
from paddlemem.probe.state import ProbeState

# After this many steps, quick ones are mostly just counted.
_MEASURED_STEPS = 250


class AtSteps:
    def __init__(self, folder: RunFolder, cells: Callable[[], dict[str, CellSource]]) -> None:
        self.state = ProbeState(folder, cells, self)
        self.resumed_s = -math.inf  # when the loop went on after our work at a step
        self._schedule, self._measure_at_s = MeasuringSchedule(), 0.0
        self._is_after_span = False
        self._measuring_thread: int | None = None

    def step_ended(self) -> None:
        state = self.state
        now_s = state.folder.now_s()
        # A service's threads end their steps at the same time.
        thread, is_due = get_ident(), now_s >= self._measure_at_s or self._needs_every_step()
        if is_due and self._measuring_thread in (None, thread):
            self._measuring_thread = thread
            try:
                self.resumed_s = math.inf
                with state.stores.ignoring_this_thread():
                    self._measure_step(now_s)
            finally:
                self._measuring_thread = None
                self.resumed_s = state.folder.now_s()
        if not self._needs_every_step():
            state.activity.watches_forward = state.recorder.device_bytes > 0
            state.activity.allow_routine(self._measure_at_s)

    def forward_ended(self) -> None:
        self.state.recorder.track_spikes()

    def gradient_taken(self) -> None:
        self.state.notify_ops(OpWindows.gradient_wanted)

    def evaluation_may_start(self) -> None:
        self.state.stores.span_starting()
        self.state.notify_ops(OpWindows.evaluation_starting)

    def span_starting(self, phase: Phase) -> None:
        self.state.stores.span_starting()
        if self.state.windows:
            self.state.windows.span_starting(phase)

    def span_ended(self, span: PhaseSpan) -> None:
        state = self.state
        state.recorder.span_ended(span)
        self._is_after_span = True
        if span.phase == "evaluation":
            with state.stores.ignoring_this_thread():
                state.notify_ops(OpWindows.evaluation_ended, state.recorder.take_highest_bytes(), state.clock.busy_s)
        if state.windows:
            state.windows.span_ended(span.phase)

    def loader_started(self, iterator: object) -> None:
        self.state.holders.loader_started(iterator, sys._getframe())

    def paused(self) -> None:
        self.state.stores.pause()

    def _needs_every_step(self) -> bool:
        state = self.state
        is_early = state.age().steps <= _MEASURED_STEPS
        is_tracing = state.stores.is_armed or (state.ops and state.ops.needs_every_step)
        return bool(is_early or self._is_after_span or state.oom_guard or is_tracing)

    def _measure_step(self, now_s: float) -> None:
        state, resident, paused_s = self.state, counters.resident(), self.state.stopwatch.paused_s
        if state.age().steps == 1:
            state.work_begins(steps_before=state.activity.steps - 1)
        if state.activity.steps == 1:
            self._first_step_ended()
        highest_bytes = state.recorder.take_highest_bytes()
        state.notify_ops(OpWindows.step_ended, highest_bytes, state.clock.busy_s)
        state.pass_level_to_windows(state.recorder.step_measured(now_s, resident.anonymous_bytes, highest_bytes))
        level_bytes, is_explained = state.level_bytes(resident), state.holders.explained_since_s is not None
        self._measure_at_s = now_s + self._schedule.gap_s(state.age().busy_s, level_bytes, is_explained)
        was_after_span = self._is_after_span
        if state.activity.steps > 1 and state.take_snapshot_if_due(resident, self._is_after_span):
            self._is_after_span = False
        self._is_after_span &= state.holders.is_on
        state.measure_reclaimable()
        state.stores.step_ended(was_after_span)
        if state.windows:
            state.windows.schedule.step_ended(state.in_use_bytes(resident.anonymous_bytes))
            state.windows.step_ended(has_paused=state.stopwatch.paused_s > paused_s)
        if state.oom_guard:
            device_bytes = highest_bytes if state.recorder.device_bytes else None
            state.oom_guard.check(state.activity.steps, resident, device_bytes)
        state.notify_ops(OpWindows.step_starting)

    def _first_step_ended(self) -> None:
        state = self.state
        state.user_thread.is_working_here()
        if state.ops and state.windows and state.windows.is_open:
            state.windows.close()  # it saw only the set-up, and the next step is for the op tracer
        if rank := rank_in_job():
            state.journal.add(RankFound(state.folder.now_s(), *rank))
