"""Opens and closes tracing windows on schedule. Only the helper thread changes state, so nothing is locked."""

import contextlib
import math
import sys
from collections.abc import Callable
from pathlib import Path
from shutil import disk_usage

from paddlemem.core import files
from paddlemem.core.descriptors import has_free_descriptors
from paddlemem.core.error_boundary import ErrorBoundary
from paddlemem.core.run.capture import CaptureInfo, capture_path, claim
from paddlemem.core.run.folder import RunFolder
from paddlemem.core.run.records import Phase
from paddlemem.core.run.user_code import CellSource, UserCode
from paddlemem.core.unpatched import os, time
from paddlemem.probe.allocations.schedule import ContinuousSchedule, Progress, Schedule
from paddlemem.probe.allocations.tracer import Tracer
from paddlemem.probe.busy_time import BusyClock
from paddlemem.probe.counters import may_write_file_of
from paddlemem.probe.patches import Patches
from paddlemem.probe.stopwatch import Stopwatch
from paddlemem.probe.threads import HelperThread

_LARGEST_CAPTURE_BYTES = 32 * 2**20
# Never take the last of the disk from the user's checkpoints.
_DISK_NEEDED_BYTES = 8 * _LARGEST_CAPTURE_BYTES
# A window ends at its last step, before the loop's variables are freed, unless real work followed that step.
_STEPS_TO_END_AT_ONE = 3
_CLEAN_UP_S = 0.25
_RETRY_S = 0.3


class Windows:
    def __init__(
        self,
        folder: RunFolder,
        schedule: Schedule,
        progress: Callable[[], Progress],
        cells: Callable[[], dict[str, CellSource]],
        note: Callable[[str, str], None],
        stopwatch: Stopwatch,
        worker_of: int | None = None,
    ) -> None:
        self._folder, self._progress, self._cells, self._note = folder, progress, cells, note
        self._boundary, self._tracer = ErrorBoundary("lines", note), _choose_tracer(folder, note)
        self._capture: Path | None = None
        self._last_step_s: float | None = None
        self._last_step_busy_s = self._retry_at_s = 0.0
        self._may_open, self._is_native, self._has_waited = True, False, False
        self._pid = os.getpid()
        self._helper = HelperThread()
        self._worker_of = worker_of
        self.schedule = schedule
        self.is_training: Callable[[], bool] = bool
        self._stopwatch = stopwatch

    def install(self, patches: Patches) -> None:
        if self._tracer.is_other_profiler_on():
            self._stop_for_other_profiler()
        self._tracer.install(patches, self._stop_for_other_profiler, self.close_for_users_call)

    def step_ended(self, has_paused: bool = False) -> None:
        """If the program `has_paused` at this step already, memray starts or stops at the next."""
        self._last_step_s, now = self._folder.now_s(), self._progress()
        self._last_step_busy_s = now.busy_s
        if self._capture:
            self._mark()
            is_due = self.schedule.is_window_full(now, needs_steps=True)
        else:
            is_due = self._may_open and self.schedule.wants_window_at_step(now)
        self._has_waited = is_due and has_paused and not self._has_waited
        if is_due and not self._has_waited:
            self.close() if self._capture else self._open_from_user_thread()

    def want_native_frames(self, is_by_far: bool) -> None:
        """Memory has risen by more than the variables. A training loop's often does, so that must be by far."""
        if self._tracer.name == "memray" and (is_by_far or not self.is_training()):
            self.schedule.want_native_frames(self._progress())

    def makes_way(self) -> bool:
        """For a search of the whole heap, which takes four times as long under memray. True if no window is open."""
        if self._capture and self.schedule.may_end_early(self._progress()):
            self.close()
        return not self._capture or isinstance(self.schedule, ContinuousSchedule)

    def trace_throughout(self) -> None:
        self.schedule = ContinuousSchedule()
        self._open_from_user_thread()

    def span_starting(self, phase: Phase) -> None:
        if self.schedule.wants_window_for_span(phase) and self._may_open:
            self._open_from_user_thread()

    def span_ended(self, phase: Phase) -> None:
        self.schedule.span_ended(phase)
        if self._capture:
            self._mark(is_after_span=True)

    def tick(self, clock: BusyClock, is_stalled: bool, is_importing: bool) -> None:
        """From the probe's thread, which acts only when no step comes to do it."""
        now = self._progress()
        self.schedule.refit(now.busy_s, lambda: self._folder.are_lines_known)
        may_open = self._may_open and clock.is_working and is_stalled
        if self._capture:
            if is_stalled:
                self._mark()
            if is_importing or (is_stalled and self.schedule.is_window_full(now, needs_steps=False)):
                self.close()
            self.close_if_overdue()
        elif may_open and self.schedule.wants_window_between_steps(now, clock.model_calls, "paddle" in sys.modules):
            self._switch(self._open)

    def close_if_overdue(self) -> None:
        if self._capture and (
            self.schedule.is_window_overdue(self._progress()) or self._tracer.size_bytes > _LARGEST_CAPTURE_BYTES
        ):
            self.close()

    @property
    def is_open(self) -> bool:
        return self._capture is not None

    @property
    def is_open_for_native_frames(self) -> bool:
        return self.is_open and self._is_native

    def close(self) -> None:
        if self._is_ours_to_switch():
            self._switch(self._close)

    def restart_schedule(self, now: Progress) -> None:
        def change() -> None:
            self._close()
            self.schedule = Schedule(now, self.schedule.traced_s(now))

        if self._is_ours_to_switch():
            self._switch(change)

    def stop(self) -> None:
        self._may_open = False
        self.close()
        self._helper.stop()

    def _is_ours_to_switch(self) -> bool:
        return os.getpid() == self._pid and not self._helper.is_current()

    def _stop_for_other_profiler(self) -> None:
        if self._may_open and self._is_ours_to_switch():
            self._may_open = False
            self._note("other_profiler", "")
            self.close()

    def close_for_users_call(self) -> None:
        """The user's call comes next, and no new window may slip in before it."""
        self._retry_at_s = math.inf
        try:
            self.close()
        finally:
            self._retry_at_s = self._folder.now_s() + _RETRY_S

    def _open_from_user_thread(self) -> None:
        if self._capture or self._folder.now_s() < self._retry_at_s:
            return
        if self._tracer.is_other_profiler_on():
            self._stop_for_other_profiler()
        else:
            self._switch(self._open)

    def _mark(self, is_after_span: bool = False) -> None:
        if is_after_span or self._tracer.wants_mark:
            self._switch(lambda: self._tracer.mark(is_after_span))

    def _switch(self, change: Callable[[], None]) -> None:
        def job() -> None:
            with self._stopwatch.pause():
                self._boundary.run(change)
            if not self._boundary.is_on:
                self._may_open, self._capture = False, None
                with contextlib.suppress(OSError):
                    self._tracer.stop()

        self._helper.run(job)

    def _open(self) -> None:
        if (
            self._capture
            or not self._may_open
            or self._folder.now_s() < self._retry_at_s
            or not files.exists(self._folder.local)
        ):
            return
        if not has_free_descriptors():
            self._retry_at_s = self._folder.now_s() + _RETRY_S
            return
        if not _has_disk_space(self._folder.local):
            self._may_open = False
            self._note("no_room_for_lines", "")
            return
        capture = capture_path(self._folder.local, self._pid, self._folder.now_s())
        if not claim(capture, is_worker=self._worker_of is not None):
            self._retry_at_s = self._folder.now_s() + _RETRY_S
            return
        try:
            self._is_native = self.schedule.needs_native_frames
            obstacle = self._tracer.start(capture, self._is_native)
        except Exception:
            files.remove(capture)  # or it would keep another process from its turn
            raise
        if obstacle:
            self._may_open = False
            self._note(obstacle, "")
            files.remove(capture)
            return
        # First, or the probe's thread could take this window to be as old as the last, and close it.
        self.schedule.window_opened(self._progress())
        self._capture = capture
        self._describe(capture, closed=False, last_step_s=None)

    def _close(self) -> None:
        capture, self._capture = self._capture, None
        if capture:
            now = self._progress()
            self._tracer.stop()
            self.schedule.window_closed(now)
            has_steps = self.schedule.steps_in_window(now) >= _STEPS_TO_END_AT_ONE
            has_steps &= now.busy_s - self._last_step_busy_s < _CLEAN_UP_S
            with contextlib.suppress(OSError):  # the monitor then reads the capture at the end, if it is still there
                self._describe(capture, closed=True, last_step_s=self._last_step_s if has_steps else None)

    def _describe(self, capture: Path, closed: bool, last_step_s: float | None) -> None:
        unix_origin_s = time.time() - self._folder.now_s()
        code = UserCode.of_this_process(self._cells())
        CaptureInfo(self._pid, self._worker_of, unix_origin_s, closed, last_step_s, code, self._tracer.name).save(
            capture
        )


def _choose_tracer(folder: RunFolder, note: Callable[[str, str], None]) -> Tracer:
    try:
        from paddlemem.probe.allocations.with_memray import MemrayTracer
    except ImportError:
        from paddlemem.probe.allocations.with_tracemalloc import TracemallocTracer

        note("no_memray", "")
        return TracemallocTracer(folder.now_s)
    return MemrayTracer(folder.manifest.native)


def _has_disk_space(folder: Path) -> bool:
    return may_write_file_of(_DISK_NEEDED_BYTES) and disk_usage(folder).free >= _DISK_NEEDED_BYTES
