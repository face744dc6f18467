"""The probe of one process, from its start to its stop: its patches, its thread, and what a fork does to it."""

import os
import platform
import threading
from collections.abc import Callable
from types import ModuleType
from typing import ClassVar

from paddlemem.probe.allocator import Allocator
from paddlemem.probe.at_steps import AtSteps
from paddlemem.probe.between_steps import BetweenSteps
from paddlemem.probe.dying.failures import failure_of
from paddlemem.probe.dying.witness import Witness
from paddlemem.probe.guard import Guard
from paddlemem.probe.lines.windows import Windows
from paddlemem.probe.loaders import Loaders
from paddlemem.probe.ops.windows import OpWindows
from paddlemem.probe.paddle_api import Hooks, hook_loaders
from paddlemem.probe.patches import Patches
from paddlemem.probe.schedule import Schedule
from paddlemem.probe.threads import leave_signals_to_other_threads
from paddlemem.probe.worker import WorkerProbe
from paddlemem.probe.wrapping import Wrapper
from paddlemem.run.code import CellSource, UserCode
from paddlemem.run.folder import RunFolder
from paddlemem.run.records import PaddleFound, ProcessStarted, Role

_FLUSH_INTERVAL_S = 0.2
# Running totals are written after this time, or this share of the run.
_TOTALS_INTERVAL = (5.0, 0.005)


class Probe:
    active: ClassVar["Probe | None"] = None

    def __init__(self, folder: RunFolder, role: Role, cells: Callable[[], dict[str, CellSource]] = dict) -> None:
        self._folder, self._role, self._cells = folder, role, cells
        at_steps = AtSteps(folder, cells)
        self.parts, self._between_steps = at_steps.parts, BetweenSteps(at_steps, takes_censuses=role != "worker")
        self._journal, note = self.parts.journal, self.parts.note
        self._patches = Patches()
        self._step_guard, self._look_guard = Guard("steps", note), Guard("readings", note)
        self._disk_guard, self._worker_guard = Guard("writing", note), Guard("workers", note)
        self._thread = threading.Thread(target=self._watch, name="paddlemem-probe", daemon=True)
        self._stopping = threading.Event()
        self._witness = Witness(folder, self.parts.activity, self._code, note)

    def start(self) -> None:
        Probe.active = self
        self._journal.add(ProcessStarted(self._folder.now_s(), os.getpid(), self._role, platform.python_version()))
        self._witness.start(with_tail=self._role != "worker")
        if self._folder.manifest.lines:
            Guard("lines", self.parts.note).run(self._start_windows)
        self._patches.when_imported("paddle", lambda paddle: self._step_guard.run(self._hook, paddle))
        self._look_guard.run(self.parts.recorder.look)
        self._disk_guard.run(self._journal.flush)
        self._thread.start()

    def stop(self) -> None:
        """Safe to call again, as after an interrupt."""
        if Probe.active is not self:
            return
        self._step_guard.run(self.parts.activity.paused)
        self._step_guard.is_on = False
        if self.parts.ops:
            self.parts.ops.stop()
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join()
        self._release()

    def set_idle(self, is_idle: bool) -> None:
        """Between cells the kernel waits for the user, which is no part of any trend."""
        self._between_steps.is_idle, parts = is_idle, self.parts
        if is_idle:
            self._step_guard.run(parts.activity.paused)
            self._step_guard.run(parts.recorder.write_pending_steps)
            parts.tell_ops(OpWindows.cell_ended)
            if parts.windows:
                parts.windows.close()
            parts.holders.take(parts.clock.busy_s, is_after_cell=True)
            self._look_guard.run(parts.recorder.cell_ended)
        else:
            self._step_guard.run(parts.work_begins, parts.activity.steps)

    def failed(self, error: BaseException) -> None:
        """The program or the cell ends with it."""
        failure = Guard("last_words", self.parts.note).run(failure_of, error, self._folder.now_s(), self._code())
        if failure:
            self._journal.add(failure)

    def _start_windows(self) -> None:
        parts = self.parts
        parts.windows = Windows(self._folder, Schedule(), parts.progress, self._cells, parts.note, parts.stopwatch)
        parts.windows.install(self._patches)

    def _hook(self, paddle: ModuleType) -> None:
        parts = self.parts
        self._journal.add(PaddleFound(self._folder.now_s(), str(paddle.__version__)))
        parts.recorder.allocator = allocator = Allocator(paddle, self._folder.now_s, self._journal.add)
        origin_s = self._folder.manifest.started_monotonic_s
        wrapper = Wrapper(paddle, self._patches, self._step_guard, parts.stopwatch, parts.activity, origin_s)
        Hooks(paddle, parts.activity, wrapper).install()
        hook_loaders(paddle, self._patches, self._worker_guard, Loaders(self._folder, self._code, self._become_worker))
        self._witness.paddle_imported()
        if self._folder.manifest.ops:
            Guard("ops", parts.note).run(self._start_ops, paddle, allocator)

    def _start_ops(self, paddle: ModuleType, allocator: Allocator) -> None:
        parts = self.parts
        parts.ops = ops = OpWindows(
            paddle, allocator, parts.activity, self._journal, self._code, parts.is_memray_on, parts.stopwatch
        )
        parts.recorder.own_heap_bytes = lambda: ops.tracer.heap_bytes
        parts.tell_ops(OpWindows.await_first_model)

    def _code(self) -> UserCode:
        return UserCode.of_this_process(self._cells())

    def _become_worker(self, worker: int) -> WorkerProbe | None:
        """The first worker stands for the rest, and is probed in epochs 1, 2, 4, 8 and so on."""
        if Probe.active is self and not self._stopping.is_set():
            # It was spawned, and so has a whole probe, of which only this hook is to stay.
            self._step_guard.is_on = False
            self._stopping.set()
            self._thread.join()
            self._witness.stop()
            self.parts.drop_tracers()
        if worker == 0 and (self.parts.activity.epochs + 1).bit_count() == 1:
            return WorkerProbe(self._folder, self._cells, with_lines=self.parts.windows is not None)
        return None

    def _watch(self) -> None:
        leave_signals_to_other_threads()
        parts, flush_at_s, totals_at_s = self.parts, 0.0, 0.0
        while not self._stopping.wait(self._between_steps.tick_s()):
            with parts.stopwatch.in_background():
                self._look_guard.run(self._between_steps.tick)
                now_s = self._folder.now_s()
                if now_s >= totals_at_s and not self._between_steps.is_idle:
                    totals_at_s = now_s + max(_TOTALS_INTERVAL[0], _TOTALS_INTERVAL[1] * now_s)
                    parts.write_totals()
                if now_s >= flush_at_s:
                    flush_at_s = now_s + _FLUSH_INTERVAL_S
                    if not os.path.isdir(self._folder.scratch):
                        # The run is over and this process outlives it, or its folder was deleted.
                        self._release()
                        return
                    self._disk_guard.run(self._journal.flush)
                    self._witness.beat()
                    if parts.headroom:
                        parts.headroom.read()
        parts.recorder.write_pending_steps()
        self._look_guard.run(parts.recorder.look)
        parts.write_totals()
        self._disk_guard.run(self._journal.flush)

    def _release(self) -> None:
        self._step_guard.is_on = self._worker_guard.is_on = False
        self.parts.drop_tracers()
        self._patches.undo()
        self._witness.stop()
        Probe.active = None

    def _forked(self) -> None:
        """No thread survives a fork, so the child's copy of the probe only gets out of the way."""
        Probe.active = None
        self._step_guard.is_on = False
        self._witness.forked()
        if self.parts.ops:
            self.parts.ops.drop()


def _after_fork() -> None:
    if Probe.active:
        Probe.active._forked()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
