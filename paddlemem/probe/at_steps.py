"""What the probe does on the training loop's own thread."""

import math
import sys
from collections.abc import Callable

from paddlemem.pace import EARLY_S
from paddlemem.probe import counters
from paddlemem.probe.ops.windows import OpWindows
from paddlemem.probe.paddle_api import rank_in_job
from paddlemem.probe.parts import Parts
from paddlemem.run.code import CellSource
from paddlemem.run.folder import RunFolder
from paddlemem.run.records import Phase, PhaseSpan, RankFound

# After this many steps, quick ones are mostly just counted: one is measured after this share of the time so far.
_MEASURED_STEPS, _EARLY_MEASURING_GAP = 250, 0.002
_STEADY_MEASURING_GAP_S = 0.25


class AtSteps:
    def __init__(self, folder: RunFolder, cells: Callable[[], dict[str, CellSource]]) -> None:
        self.parts = Parts(folder, cells, self)
        self.resumed_s = -math.inf  # when the loop went on after our work at a step
        self._measure_at_s = 0.0
        self._is_after_span = False

    def step_ended(self) -> None:
        parts = self.parts
        now_s = parts.folder.now_s()
        if now_s >= self._measure_at_s or self._needs_every_step():
            age_s = parts.age().busy_s
            gap_s = _EARLY_MEASURING_GAP * age_s if age_s < EARLY_S else _STEADY_MEASURING_GAP_S
            self._measure_at_s = now_s + gap_s
            try:
                self.resumed_s = math.inf
                self._measure_step(now_s)
            finally:
                self.resumed_s = parts.folder.now_s()
        if not self._needs_every_step():
            parts.activity.watches_forward = parts.recorder.device_bytes > 0
            parts.activity.allow_routine(self._measure_at_s)

    def forward_ended(self) -> None:
        self.parts.recorder.look_for_spikes()

    def gradient_taken(self) -> None:
        self.parts.tell_ops(OpWindows.gradient_wanted)

    def evaluation_may_start(self) -> None:
        self.parts.tell_ops(OpWindows.evaluation_starting)

    def span_starting(self, phase: Phase) -> None:
        if self.parts.windows:
            self.parts.windows.span_starting(phase)

    def span_ended(self, span: PhaseSpan) -> None:
        parts = self.parts
        parts.recorder.span_ended(span)
        self._is_after_span = True
        if span.phase == "evaluation":
            parts.tell_ops(OpWindows.evaluation_ended, parts.recorder.take_highest_bytes(), parts.clock.busy_s)
        if parts.windows:
            parts.windows.span_ended(span.phase)

    def loader_started(self) -> None:
        self.parts.holders.loader_started(sys._getframe())

    def _needs_every_step(self) -> bool:
        parts = self.parts
        is_early = parts.age().steps <= _MEASURED_STEPS
        return bool(is_early or self._is_after_span or parts.headroom or (parts.ops and parts.ops.needs_every_step))

    def _measure_step(self, now_s: float) -> None:
        parts, resident = self.parts, counters.resident()
        if parts.age().steps == 1:
            parts.work_begins(steps_before=parts.activity.steps - 1)
        if parts.activity.steps == 1:
            self._first_step_ended()
        highest_bytes = parts.recorder.take_highest_bytes()
        parts.tell_ops(OpWindows.step_ended, highest_bytes, parts.clock.busy_s)
        parts.tell_windows(parts.recorder.step_measured(now_s, resident.anonymous_bytes, highest_bytes))
        if parts.activity.steps > 1 and parts.take_census_if_due(resident, self._is_after_span):
            self._is_after_span = False
        self._is_after_span &= parts.holders.is_on
        if parts.windows:
            parts.windows.schedule.step_ended(resident.anonymous_bytes or 0)
            parts.windows.step_ended()
        if parts.headroom:
            device_bytes = highest_bytes if parts.recorder.device_bytes else None
            parts.headroom.check(parts.activity.steps, resident, device_bytes)
        parts.tell_ops(OpWindows.step_starting)

    def _first_step_ended(self) -> None:
        parts = self.parts
        parts.user_thread.is_working_here()
        if parts.ops and parts.windows and parts.windows.is_open:
            parts.windows.close()  # it saw only the set-up, and the next step is for the op tracer
        if rank := rank_in_job():
            parts.journal.add(RankFound(parts.folder.now_s(), *rank))
