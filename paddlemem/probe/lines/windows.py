"""Opens and closes windows as the schedule asks. Only the helper thread changes state, so nothing is locked."""

import contextlib
import math
import os
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path

from paddlemem.probe.clock import BusyClock
from paddlemem.probe.counters import may_write_file_of
from paddlemem.probe.guard import Guard
from paddlemem.probe.lines.tracer import Tracer
from paddlemem.probe.patches import Patches
from paddlemem.probe.schedule import Progress, Schedule
from paddlemem.probe.stopwatch import Stopwatch
from paddlemem.probe.threads import HelperThread
from paddlemem.run.capture import CaptureInfo, capture_path, claim
from paddlemem.run.code import CellSource, UserCode
from paddlemem.run.folder import RunFolder
from paddlemem.run.records import Phase

_LARGEST_CAPTURE_BYTES = 32 * 2**20
# Never take the last of the disk from the user's checkpoints.
_ROOM_NEEDED_BYTES = 8 * _LARGEST_CAPTURE_BYTES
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
        self._guard, self._tracer = Guard("lines", note), _choose_tracer(folder, note)
        self._capture: Path | None = None
        self._last_step_s: float | None = None
        self._last_step_busy_s = self._retry_at = 0.0
        self._may_open = True
        self._pid = os.getpid()
        self._helper = HelperThread()
        self._worker_of = worker_of
        self.schedule = schedule
        self._stopwatch = stopwatch

    def install(self, patches: Patches) -> None:
        if self._tracer.is_rival_on():
            self._make_way()
        self._tracer.install(patches, self._make_way, self._step_aside)

    def step_ended(self) -> None:
        self._last_step_s, now = self._folder.now_s(), self._progress()
        self._last_step_busy_s = now.busy_s
        if self._capture:
            self._mark()
            if self.schedule.is_window_full(now, needs_steps=True):
                self.close()
        elif self._may_open and self.schedule.wants_window_at_step(now):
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
        self.schedule.refit(now.busy_s)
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

    def close(self) -> None:
        if self._is_ours_to_switch():
            self._switch(self._close)

    def begin_anew(self, now: Progress) -> None:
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

    def _make_way(self) -> None:
        if self._may_open and self._is_ours_to_switch():
            self._may_open = False
            self._note("other_profiler", "")
            self.close()

    def _step_aside(self) -> None:
        """The user's call comes next, and no new window may slip in before it."""
        self._retry_at = math.inf
        try:
            self.close()
        finally:
            self._retry_at = time.monotonic() + _RETRY_S

    def _open_from_user_thread(self) -> None:
        if self._capture or time.monotonic() < self._retry_at:
            return
        if self._tracer.is_rival_on():
            self._make_way()
        else:
            self._switch(self._open)

    def _mark(self, is_after_span: bool = False) -> None:
        if is_after_span or self._tracer.wants_mark:
            self._switch(lambda: self._tracer.mark(is_after_span))

    def _switch(self, change: Callable[[], None]) -> None:
        def job() -> None:
            with self._stopwatch.pause():
                self._guard.run(change)
            if not self._guard.is_on:
                self._may_open, self._capture = False, None
                with contextlib.suppress(OSError):
                    self._tracer.stop()

        self._helper.run(job)

    def _open(self) -> None:
        if (
            self._capture
            or not self._may_open
            or time.monotonic() < self._retry_at
            or not self._folder.scratch.exists()
        ):
            return
        if not _has_room(self._folder.scratch):
            self._may_open = False
            self._note("no_room_for_lines", "")
            return
        capture = capture_path(self._folder.scratch, self._pid, self._folder.now_s())
        if not claim(capture):
            self._retry_at = time.monotonic() + _RETRY_S
            return
        try:
            obstacle = self._tracer.start(capture, UserCode.of_this_process(self._cells()))
        except Exception:
            capture.unlink(missing_ok=True)  # or it would keep another process from its turn
            raise
        if obstacle:
            self._may_open = False
            self._note(obstacle, "")
            capture.unlink()
            return
        self._capture = capture
        self._describe(capture, closed=False, last_step_s=None)
        self.schedule.window_opened(self._progress())

    def _close(self) -> None:
        capture, self._capture = self._capture, None
        if capture:
            now = self._progress()
            self._tracer.stop()
            self.schedule.window_closed(now)
            has_steps = self.schedule.steps_in_window(now) >= _STEPS_TO_END_AT_ONE
            has_steps &= now.busy_s - self._last_step_busy_s < _CLEAN_UP_S
            if self._folder.scratch.exists():
                self._describe(capture, closed=True, last_step_s=self._last_step_s if has_steps else None)

    def _describe(self, capture: Path, closed: bool, last_step_s: float | None) -> None:
        unix_origin_s = time.time() - self._folder.now_s()
        code = UserCode.of_this_process(self._cells())
        CaptureInfo(self._pid, self._worker_of, unix_origin_s, closed, last_step_s, code, self._tracer.name).save(
            capture
        )


def _choose_tracer(folder: RunFolder, note: Callable[[str, str], None]) -> Tracer:
    try:
        from paddlemem.probe.lines.with_memray import MemrayTracer
    except ImportError:
        from paddlemem.probe.lines.with_tracemalloc import TracemallocTracer

        note("no_memray", "")
        return TracemallocTracer(folder.now_s)
    return MemrayTracer(folder.manifest.native)


def _has_room(scratch: Path) -> bool:
    return may_write_file_of(_ROOM_NEEDED_BYTES) and shutil.disk_usage(scratch).free >= _ROOM_NEEDED_BYTES
