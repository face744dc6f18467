"""The probe of one process, from its start to its stop: its patches, its thread, and what a fork does to it."""

import platform
from collections.abc import Callable
from dataclasses import replace
from types import ModuleType
from typing import ClassVar

from paddlemem.core.error_boundary import ErrorBoundary
from paddlemem.core.run.folder import RunFolder
from paddlemem.core.run.records import PaddleFound, ProcessStarted, Role
from paddlemem.core.run.user_code import CellSource, UserCode
from paddlemem.core.tested import is_free_threaded, is_tested_paddle, is_tested_python
from paddlemem.core.unpatched import os
from paddlemem.probe import closing, interrupts
from paddlemem.probe.allocations.schedule import Schedule
from paddlemem.probe.allocations.windows import Windows
from paddlemem.probe.at_steps import AtSteps
from paddlemem.probe.between_steps import BetweenSteps
from paddlemem.probe.crash.failures import failure_of
from paddlemem.probe.crash.recorder import CrashRecorder
from paddlemem.probe.paddle.allocator import Allocator
from paddlemem.probe.paddle.hooks import Hooks, hook_loaders
from paddlemem.probe.paddle.loaders import Loaders
from paddlemem.probe.paddle.ops.windows import OpWindows
from paddlemem.probe.paddle.wrapping import Wrapper
from paddlemem.probe.patches import Patches
from paddlemem.probe.threads import Flag, OwnThread
from paddlemem.probe.type_growth import TypeGrowthRecorder
from paddlemem.probe.worker import WorkerProbe
from paddlemem.probe.writer import Writer

# Running totals are written after this time, or this share of the run.
_TOTALS_INTERVAL = (5.0, 0.005)


class Probe:
    active: ClassVar["Probe | None"] = None

    def __init__(self, folder: RunFolder, role: Role, cells: Callable[[], dict[str, CellSource]] = dict) -> None:
        folder = _within_what_is_tested(folder)
        self._folder, self._role, self._cells = folder, role, cells
        at_steps = AtSteps(folder, cells)
        self.state, self._between_steps = at_steps.state, BetweenSteps(at_steps, takes_snapshots=role != "worker")
        self._journal, note = self.state.journal, self.state.note
        self._patches = Patches()
        self._step_boundary, self._reading_boundary = ErrorBoundary("steps", note), ErrorBoundary("readings", note)
        self._disk_boundary = ErrorBoundary("writing", note)
        self._loaders = Loaders(folder, self._code, self._become_worker)
        self._thread = OwnThread("probe", self._run_thread)
        self._writer = Writer(folder, self._write, lambda: self.state.age().busy_s)
        self._stopping = Flag()
        self._crash_recorder = CrashRecorder(folder, self.state.activity, self._code, note)

    def start(self) -> None:
        Probe.active = self
        self._journal.add(ProcessStarted(self._folder.now_s(), os.getpid(), self._role, platform.python_version()))
        if not is_tested_python():
            self.state.note("untested_python", platform.python_version())
        closing.install(self._patches, self._close_window)
        interrupts.install(self._patches)
        self._crash_recorder.start(with_tail=self._role != "worker")
        if self._folder.manifest.lines:
            ErrorBoundary("lines", self.state.note).run(self._start_windows)
        if self._folder.manifest.holders:
            self._start_types(ErrorBoundary("types", self.state.note))
            self.state.stores.install(self._patches)
        self._step_boundary.run(self.state.activity.requests.install, self._patches, self._step_boundary)
        self._patches.when_imported("paddle", lambda paddle: self._step_boundary.run(self._hook, paddle))
        self._reading_boundary.run(self.state.recorder.take_reading)
        if self._folder.manifest.attached_pids:
            self.state.measure_reclaimable(whatever_the_cost=True)
        self._disk_boundary.run(self._journal.flush)
        self._thread.start()
        self._writer.start()

    def stop(self) -> None:
        """Safe to call again, as after an interrupt."""
        if Probe.active is not self:
            return
        self._step_boundary.run(self.state.activity.paused)
        self._step_boundary.is_on = False
        if self.state.ops:
            self.state.ops.stop()
        self._stopping.set()
        self._thread.join()
        self._release()
        try:
            # After the last reading, so that a function's variables that are gone by now are no part of any trend.
            self.state.holders.take_last()
            if self._folder.manifest.attached_pids:  # any other program has freed its memory by now
                self.state.measure_reclaimable(whatever_the_cost=True)
        finally:
            self._writer.stop()

    def set_idle(self, is_idle: bool) -> None:
        """Between cells the kernel waits for the user, which is no part of any trend."""
        self._between_steps.is_idle, state = is_idle, self.state
        if is_idle:
            self._step_boundary.run(state.activity.paused)
            self._step_boundary.run(state.recorder.write_pending_steps)
            state.notify_ops(OpWindows.cell_ended)
            if state.windows:
                state.windows.close()
            state.holders.take(state.clock.busy_s, is_after_cell=True)
            self._reading_boundary.run(state.recorder.cell_ended)
        else:
            state.stores.cell_starting()
            self._step_boundary.run(state.work_begins, state.activity.steps)

    def failed(self, error: BaseException) -> None:
        """Records the exception that ends the program or the cell."""
        failure = ErrorBoundary("last_words", self.state.note).run(
            failure_of, error, self._folder.now_s(), self._code()
        )
        if failure:
            self._journal.add(failure)

    def _close_window(self) -> None:
        if self.state.windows:
            self.state.windows.close_for_users_call()

    def _start_windows(self) -> None:
        state = self.state
        state.windows = Windows(self._folder, Schedule(), state.progress, self._cells, state.note, state.stopwatch)
        state.windows.install(self._patches)
        state.windows.is_training = lambda: state.activity.step_source == "update"
        state.holders.makes_way_for_search = state.windows.makes_way
        state.holders.heap_is_unexplained = state.windows.want_native_frames

    def _start_types(self, boundary: ErrorBoundary) -> None:
        if types := boundary.run(TypeGrowthRecorder, self._folder, self._journal):
            self.state.holders.count_types = lambda *when: boundary.run(types.count_if_due, *when)

    def _hook(self, paddle: ModuleType) -> None:
        state = self.state
        self._journal.add(PaddleFound(self._folder.now_s(), str(paddle.__version__)))
        state.recorder.allocator = allocator = Allocator(paddle, self._folder.now_s, self._journal.add)
        state.activity.predictors.read_allocated = allocator.allocated_bytes
        allocator.has_loader = lambda: state.activity.epochs > 0
        if not is_tested_paddle(str(paddle.__version__)):
            state.note("untested_paddle", str(paddle.__version__))
        elif allocator.forgets_ended_threads and is_tested_python():
            ErrorBoundary("counters", state.note).run(allocator.ended_threads.install, self._patches)
        wrapper = Wrapper(
            paddle, self._patches, self._step_boundary, state.stopwatch, state.activity, self._folder.clock
        )
        Hooks(paddle, state.activity, wrapper).install()
        hook_loaders(paddle, self._patches, self._loaders.boundary, self._loaders)
        self._crash_recorder.paddle_imported()
        if self._folder.manifest.ops:
            ErrorBoundary("ops", state.note).run(self._start_ops, paddle, allocator)

    def _start_ops(self, paddle: ModuleType, allocator: Allocator) -> None:
        state = self.state
        state.ops = ops = OpWindows(
            paddle, allocator, state.activity, self._journal, self._code, state.is_memray_on, state.stopwatch
        )
        state.recorder.own_heap_bytes = lambda: ops.tracer.heap_bytes
        state.notify_ops(OpWindows.await_first_model)

    def _code(self) -> UserCode:
        return UserCode.of_this_process(self._cells())

    def _become_worker(self, worker: int) -> WorkerProbe:
        if Probe.active is self and not self._stopping.is_set():
            # It was spawned, and so has a whole probe, of which only this hook is to stay.
            self._step_boundary.is_on = False
            self._stopping.set()
            self._thread.join()
            self._crash_recorder.stop()
            self.state.drop_tracers()
            self._writer.stop()
        return WorkerProbe(self._folder, self._cells, worker, with_lines=self.state.windows is not None)

    def _run_thread(self) -> None:
        state, totals_at_s = self.state, 0.0
        while not self._folder.clock.wait(self._stopping, self._between_steps.tick_s()):
            with state.stopwatch.in_background():
                self._reading_boundary.run(self._between_steps.tick)
                now_s = self._folder.now_s()
                if now_s >= totals_at_s and not self._between_steps.is_idle:
                    totals_at_s = now_s + max(_TOTALS_INTERVAL[0], _TOTALS_INTERVAL[1] * now_s)
                    state.write_totals()
                if self._writer.is_folder_gone:
                    self._disk_boundary.run(self._release)
                    return
                if state.oom_guard:
                    state.oom_guard.read()
        state.recorder.write_pending_steps()
        if state.recorder.allocator:  # a model can fill a device and end the run between two searches
            state.recorder.allocator.search_soon()
        self._reading_boundary.run(state.recorder.take_reading)
        state.write_totals()

    def _write(self, is_last: bool) -> None:
        with self.state.stopwatch.in_background():
            self._disk_boundary.run(self._journal.flush)
            self._crash_recorder.write_heartbeat(has_stopped=is_last)

    def _release(self) -> None:
        self._step_boundary.is_on = self._loaders.boundary.is_on = False
        self.state.drop_tracers()
        self._patches.undo()
        self._crash_recorder.stop()
        Probe.active = None

    def _forked(self) -> None:
        """No thread survives a fork, so the child's copy of the probe only turns itself off."""
        Probe.active = None
        self._step_boundary.is_on = False
        self._crash_recorder.forked()
        if self.state.ops:
            self.state.ops.drop()
        if self._folder.manifest.attached_pids:  # it may be a server's new worker, which nobody will detach from
            self._patches.undo()
            self._crash_recorder.undo_patches()


def _within_what_is_tested(folder: RunFolder) -> RunFolder:
    """Heap snapshots lean on the interpreter's insides, and the guards around memray on the GIL."""
    if is_tested_python():
        return folder
    lines = folder.manifest.lines and not is_free_threaded()
    return replace(folder, manifest=replace(folder.manifest, holders=False, lines=lines))


def _after_fork() -> None:
    if Probe.active:
        Probe.active._forked()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
