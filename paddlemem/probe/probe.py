"""The probe of one process: puts the parts together, and runs the thread that looks between steps."""

import math
import os
import platform
import sys
import threading
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, ClassVar

from paddlemem.pace import EARLY_S
from paddlemem.probe import counters, stacks
from paddlemem.probe.activity import Activity
from paddlemem.probe.allocator import Allocator
from paddlemem.probe.clock import BusyClock
from paddlemem.probe.dying.failures import failure_of
from paddlemem.probe.dying.witness import Witness
from paddlemem.probe.guard import Guard
from paddlemem.probe.headroom import Headroom
from paddlemem.probe.holders import Holders
from paddlemem.probe.loaders import Loaders
from paddlemem.probe.ops.windows import OpWindows
from paddlemem.probe.paddle_api import Hooks, hook_loaders, rank_in_job
from paddlemem.probe.patches import Patches
from paddlemem.probe.recorder import RESOLUTION, Recorder, longest_gap_s
from paddlemem.probe.schedule import Progress, Schedule
from paddlemem.probe.stopwatch import Stopwatch
from paddlemem.probe.threads import leave_signals_to_other_threads
from paddlemem.probe.worker import WorkerProbe
from paddlemem.probe.wrapping import Wrapper
from paddlemem.run.code import CellSource, UserCode
from paddlemem.run.folder import RunFolder
from paddlemem.run.records import Cost, Note, PaddleFound, Phase, PhaseSpan, ProcessStarted, RankFound, Reading, Role

if TYPE_CHECKING:
    from paddlemem.probe.windows import Windows

# Short enough to judge a loop of half a second; long enough to cost nothing in a run of a minute.
_SHORTEST_TICK_S = 0.002
_RESTING_TICK_S = 0.02
_LONGEST_EARLY_TICK_S = 0.25
# What happened a second before a kill must be on disk.
_STEADY_TICK_S = 0.75
_FLUSH_INTERVAL_S = 0.2
# Running totals are written after this time, or this share of the run.
_TOTALS_INTERVAL = (5.0, 0.005)
# After this many steps, quick ones are mostly just counted: one is measured after this share of the time so far.
_MEASURED_STEPS, _EARLY_MEASURING_GAP = 250, 0.002
_STEADY_MEASURING_GAP_S = 0.25
# With no step for this long, the thread takes the readings.
_LOOK_AFTER_S = 0.05
# With none for this long, and for this many usual steps, it also opens and closes the windows.
_STALLED_AFTER_S = 2.0
_STALLED_AFTER_STEPS = 3
# Without steps, censuses begin after this many calls of a model, or this much work.
_LOOP_MODEL_CALLS = 2
_LOOP_S = 0.5


class Probe:
    active: ClassVar["Probe | None"] = None

    def __init__(self, folder: RunFolder, role: Role, cells: Callable[[], dict[str, CellSource]] = dict) -> None:
        self._folder, self._role, self._cells = folder, role, cells
        self._journal = folder.journal(f"probe-{os.getpid()}-{int(folder.now_s() * 1000)}")
        self._patches = Patches()
        self._step_guard, self._look_guard = Guard("steps", self._note), Guard("readings", self._note)
        self._disk_guard, self._worker_guard = Guard("writing", self._note), Guard("workers", self._note)
        self._clock, self.stopwatch = BusyClock(), Stopwatch()
        self._activity = Activity(self, folder.now_s)
        self._recorder = Recorder(self._journal, self._activity, self._clock, self._note)
        self._windows: Windows | None = None
        self._ops: OpWindows | None = None
        holders_guard = Guard("holders", self._note)
        holders_guard.is_on = folder.manifest.holders
        self._holders = Holders(folder, self._journal, cells, holders_guard, self.stopwatch)
        self._is_after_span = False
        self._user_thread = stacks.UserThread()
        self._thread = threading.Thread(target=self._watch, name="paddlemem-probe", daemon=True)
        self._stopping = threading.Event()
        self._is_idle = False
        self._looked_s = self._measure_at_s = 0.0
        self._resumed_s = -math.inf  # when the loop went on after our work at a step
        self._witness = Witness(folder, self._activity, self._code, self._note)
        self._headroom = Headroom(folder) if folder.manifest.guard else None

    def start(self) -> None:
        Probe.active = self
        self._journal.add(ProcessStarted(self._folder.now_s(), os.getpid(), self._role, platform.python_version()))
        self._witness.start(with_tail=self._role != "worker")
        if self._folder.manifest.lines:
            Guard("lines", self._note).run(self._start_windows)
        self._patches.when_imported("paddle", lambda paddle: self._step_guard.run(self._hook, paddle))
        self._look_guard.run(self._recorder.look)
        self._disk_guard.run(self._journal.flush)
        self._thread.start()

    def stop(self) -> None:
        """Safe to call again, as after an interrupt."""
        if Probe.active is not self:
            return
        self._step_guard.run(self._activity.paused)
        self._step_guard.is_on = False
        if self._ops:
            self._ops.stop()
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join()
        self._release()

    def set_idle(self, is_idle: bool) -> None:
        """Between cells the kernel waits for the user, which is no part of any trend."""
        self._is_idle = is_idle
        if is_idle:
            self._step_guard.run(self._activity.paused)
            self._step_guard.run(self._recorder.write_pending_steps)
            self._tell_ops(OpWindows.cell_ended)
            if self._windows:
                self._windows.close()
            self._holders.take(self._clock.busy_s, is_after_cell=True)
            self._look_guard.run(self._recorder.cell_ended)

    def step_ended(self) -> None:
        now_s = self._folder.now_s()
        if now_s >= self._measure_at_s or self._needs_every_step():
            busy_s = self._clock.busy_s
            self._measure_at_s = now_s + (
                _EARLY_MEASURING_GAP * busy_s if busy_s < EARLY_S else _STEADY_MEASURING_GAP_S
            )
            try:
                self._resumed_s = math.inf
                self._measure_step(now_s)
            finally:
                self._resumed_s = self._folder.now_s()
        if not self._needs_every_step():
            self._activity.watches_forward = self._recorder.device_bytes > 0
            self._activity.allow_routine(self._measure_at_s)

    def _needs_every_step(self) -> bool:
        is_early = self._activity.steps <= _MEASURED_STEPS
        return bool(is_early or self._is_after_span or self._headroom or (self._ops and self._ops.needs_every_step))

    def _measure_step(self, now_s: float) -> None:
        resident = counters.resident()
        if self._activity.steps == 1:
            self._user_thread.is_working_here()
            if self._ops and self._windows and self._is_memray_on():
                self._windows.close()  # it saw only the set-up, and the next step is for the op tracer
            if rank := rank_in_job():
                self._journal.add(RankFound(self._folder.now_s(), *rank))
        highest_bytes = self._recorder.take_highest_bytes()
        self._tell_ops(OpWindows.step_ended, highest_bytes, self._clock.busy_s)
        self._follow(self._recorder.step_measured(now_s, resident.anonymous_bytes, highest_bytes))
        if self._activity.steps > 1 and self._may_take_census():
            self._holders.take_if_due(self._progress(), self._level_bytes(resident), self._is_after_span)
            self._is_after_span = False
        self._is_after_span &= self._holders.is_on
        if self._windows:
            self._windows.schedule.step_ended(resident.anonymous_bytes or 0)
            self._windows.step_ended()
        if self._headroom:
            device_bytes = highest_bytes if self._recorder.device_bytes else None
            self._headroom.check(self._activity.steps, resident, device_bytes)
        self._tell_ops(OpWindows.step_starting)

    def forward_ended(self) -> None:
        self._recorder.look_for_spikes()

    def gradient_taken(self) -> None:
        self._tell_ops(OpWindows.gradient_wanted)

    def evaluation_may_start(self) -> None:
        self._tell_ops(OpWindows.evaluation_starting)

    def span_starting(self, phase: Phase) -> None:
        if self._windows:
            self._windows.span_starting(phase)

    def span_ended(self, span: PhaseSpan) -> None:
        self._recorder.span_ended(span)
        self._is_after_span = True
        if span.phase == "evaluation":
            self._tell_ops(OpWindows.evaluation_ended, self._recorder.take_highest_bytes(), self._clock.busy_s)
        if self._windows:
            self._windows.schedule.span_ended(span.phase)

    def loader_started(self) -> None:
        self._holders.loader_started(sys._getframe())

    def _tell_ops(self, event: Callable[..., None], *arguments: object) -> None:
        if self._ops:
            self._ops.guard.run(event, self._ops, *arguments)

    def _is_memray_on(self) -> bool:
        return self._windows is not None and self._windows.is_open

    def _may_take_census(self) -> bool:
        return self._holders.is_on and not (self._holders.is_costly and self._is_memray_on())

    def _level_bytes(self, resident: counters.Resident) -> int:
        return (resident.total_bytes or 0) + self._recorder.device_bytes

    def _start_windows(self) -> None:
        try:
            from paddlemem.probe.windows import Windows
        except ImportError:
            self._note("no_memray", "")
        else:
            self._windows = Windows(self._folder, Schedule(), self._progress, self._cells, self._note, self.stopwatch)
            self._windows.install(self._patches)

    def _hook(self, paddle: ModuleType) -> None:
        self._journal.add(PaddleFound(self._folder.now_s(), str(paddle.__version__)))
        self._recorder.allocator = allocator = Allocator(paddle, self._folder.now_s, self._journal.add)
        origin_s = self._folder.manifest.started_monotonic_s
        wrapper = Wrapper(paddle, self._patches, self._step_guard, self.stopwatch, self._activity, origin_s)
        Hooks(paddle, self._activity, wrapper).install()
        hook_loaders(paddle, self._patches, self._worker_guard, Loaders(self._folder, self._code, self._become_worker))
        self._witness.paddle_imported()
        if self._folder.manifest.ops:
            Guard("ops", self._note).run(self._start_ops, paddle, allocator)

    def _start_ops(self, paddle: ModuleType, allocator: Allocator) -> None:
        self._ops = ops = OpWindows(
            paddle, allocator, self._activity, self._journal, self._code, self._is_memray_on, self.stopwatch
        )
        self._recorder.own_heap_bytes = lambda: ops.tracer.heap_bytes
        self._tell_ops(OpWindows.await_first_model)

    def _code(self) -> UserCode:
        return UserCode.of_this_process(self._cells())

    def failed(self, error: BaseException) -> None:
        """The program or the cell ends with it."""
        failure = Guard("last_words", self._note).run(failure_of, error, self._folder.now_s(), self._code())
        if failure:
            self._journal.add(failure)

    def _become_worker(self, worker: int) -> WorkerProbe | None:
        """The first worker stands for the rest, and is probed in epochs 1, 2, 4, 8 and so on."""
        if Probe.active is self and not self._stopping.is_set():
            # It was spawned, and so has a whole probe, of which only this hook is to stay.
            self._step_guard.is_on = False
            self._stopping.set()
            self._thread.join()
            self._witness.stop()
            if self._ops:
                self._ops.drop()
            if self._windows:
                self._windows.stop()
        if worker == 0 and (self._activity.epochs + 1).bit_count() == 1:
            return WorkerProbe(self._folder, self._cells, with_lines=self._windows is not None)
        return None

    def _progress(self) -> Progress:
        return Progress(self._clock.busy_s, self._activity.steps)

    def _note(self, reason: str, detail: str) -> None:
        self._journal.add(Note(self._folder.now_s(), reason, detail))

    def _follow(self, reading: Reading | None) -> None:
        if self._windows and reading and reading.resident_bytes:
            self._windows.schedule.add_level(reading.busy_s, reading.resident_bytes, reading.heap_bytes)

    def _watch(self) -> None:
        leave_signals_to_other_threads()
        flush_at_s = totals_at_s = 0.0
        while not self._stopping.wait(self._tick_s()):
            with self.stopwatch.in_background():
                self._look_guard.run(self._tick)
                now_s = self._folder.now_s()
                if now_s >= totals_at_s and not self._is_idle:
                    totals_at_s = now_s + max(_TOTALS_INTERVAL[0], _TOTALS_INTERVAL[1] * now_s)
                    self._write_totals()
                if now_s >= flush_at_s:
                    flush_at_s = now_s + _FLUSH_INTERVAL_S
                    if not os.path.isdir(self._folder.scratch):
                        # The run is over and this process outlives it, or its folder was deleted.
                        self._release()
                        return
                    self._disk_guard.run(self._journal.flush)
                    self._witness.beat()
                    if self._headroom:
                        self._headroom.read()
        self._recorder.write_pending_steps()
        self._look_guard.run(self._recorder.look)
        self._write_totals()
        self._disk_guard.run(self._journal.flush)

    def _write_totals(self) -> None:
        self._recorder.write_totals()
        watch, traced_s = self.stopwatch, self._windows.schedule.traced_s(self._progress()) if self._windows else 0.0
        self._journal.add(Cost(self._folder.now_s(), watch.hooks_s, watch.threads_s, watch.paused_s, traced_s))

    def _release(self) -> None:
        self._step_guard.is_on = self._worker_guard.is_on = False
        if self._ops:
            self._ops.drop()
        if self._windows:
            self._windows.stop()
        self._patches.undo()
        self._witness.stop()
        Probe.active = None

    def _tick_s(self) -> float:
        if self._clock.busy_s >= EARLY_S and not (self._headroom or self._is_memray_on()):
            return _STEADY_TICK_S
        is_loop_without_steps = self._clock.doing in ("model", "other") and not self._activity.steps
        shortest_s = _SHORTEST_TICK_S if is_loop_without_steps else _RESTING_TICK_S
        return min(max(RESOLUTION * self._clock.busy_s, shortest_s), _LONGEST_EARLY_TICK_S)

    def _tick(self) -> None:
        clock, windows, now_s = self._clock, self._windows, self._folder.now_s()
        since_step_s = now_s - max(self._activity.last_step_s or -math.inf, self._resumed_s)
        was_doing = clock.doing
        doing = None if self._is_idle else "other" if since_step_s < _LOOK_AFTER_S else self._user_thread.doing()
        clock.tick(now_s - self.stopwatch.paused_s, doing)
        self._recorder.look_for_spikes()
        self._tell_ops(OpWindows.tick)
        is_stalled = since_step_s >= max(_STALLED_AFTER_S, _STALLED_AFTER_STEPS * self._recorder.usual_step_s)

        gap_s = longest_gap_s(now_s) if self._is_idle else min(RESOLUTION * clock.busy_s, longest_gap_s(now_s))
        # Later in a run only a cell's start or end is worth a reading of its own.
        has_changed = was_doing != doing and (clock.busy_s < EARLY_S or None in (was_doing, doing))
        if since_step_s >= _LOOK_AFTER_S and (now_s - self._looked_s >= gap_s or has_changed):
            self._looked_s = now_s
            self._follow(self._recorder.look(with_heap=is_stalled))
        is_loop = clock.model_calls >= _LOOP_MODEL_CALLS or clock.busy_s >= _LOOP_S
        if is_stalled and is_loop and clock.is_working and self._role != "worker" and self._may_take_census():
            self._holders.take_if_due(self._progress(), self._level_bytes(counters.resident()))
        if windows:
            is_stalled &= not (self._ops and self._ops.is_at_work)
            windows.tick(clock, is_stalled, is_importing=was_doing == doing == "importing")

    def _forked(self) -> None:
        """No thread survives a fork, so the child's copy of the probe only gets out of the way."""
        Probe.active = None
        self._step_guard.is_on = False
        self._witness.forked()
        if self._ops:
            self._ops.drop()


def _after_fork() -> None:
    if Probe.active:
        Probe.active._forked()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
