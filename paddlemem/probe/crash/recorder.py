"""Leaves in the scratch folder all that a post-mortem of this process will need."""

import contextlib
import sys
import threading
from collections.abc import Callable

from paddlemem.core.error_boundary import ErrorBoundary
from paddlemem.core.run.crash_files import CrashFiles, Heartbeat
from paddlemem.core.run.folder import RunFolder
from paddlemem.core.run.records import Frame, ThreadStack
from paddlemem.core.run.user_code import UserCode
from paddlemem.core.unpatched import os
from paddlemem.heap.frames import stack_of
from paddlemem.probe.crash.fatal import FatalSignals
from paddlemem.probe.crash.tail import OutputTail
from paddlemem.probe.paddle.activity import Activity
from paddlemem.probe.patches import Patches

CAN_RECORD_NATIVE_CRASHES = hasattr(os, "fork")
_MOST_THREADS, _MOST_FRAMES = 24, 40
_CODE_INTERVAL_S = 1.0


class CrashRecorder:
    def __init__(
        self, folder: RunFolder, activity: Activity, code: Callable[[], UserCode], note: Callable[[str, str], None]
    ) -> None:
        self._folder, self._activity, self._code = folder, activity, code
        self._crash_files, self._patches = CrashFiles(folder.scratch, os.getpid()), Patches()
        self._signals, self._tail = (
            FatalSignals(self._crash_files.fault, self._patches),
            OutputTail(self._crash_files.output),
        )
        self._boundary, self._tail_boundary = ErrorBoundary("last_words", note), ErrorBoundary("last_words", note)
        self._saved_code: UserCode | None = None
        self._next_code_check = 0.0

    def start(self, with_tail: bool) -> None:
        if CAN_RECORD_NATIVE_CRASHES:
            self._boundary.run(self._signals.arm)
            if with_tail and self._folder.manifest.tail:
                self._tail_boundary.run(self._tail.start)
        self.write_heartbeat(has_stopped=False)

    def paddle_imported(self) -> None:
        self._next_code_check = 0.0
        if CAN_RECORD_NATIVE_CRASHES:
            self._boundary.run(self._signals.arm)

    def write_heartbeat(self, has_stopped: bool) -> None:
        self._tail_boundary.run(self._tail.check_relay)
        self._boundary.run(self._write_unless_refused, has_stopped)

    def stop(self) -> None:
        self._tail.stop()
        self._signals.disarm()
        self.undo_patches()

    def undo_patches(self) -> None:
        self._patches.undo()

    def forked(self) -> None:
        self._boundary.is_on = False
        self._tail.close_descriptors()
        self._signals.disarm()

    def _write_unless_refused(self, has_stopped: bool) -> None:
        """The journal tells of a disk that refuses, and the next heartbeat tries again."""
        with contextlib.suppress(OSError):
            self._signals.check_file()
            self._write(has_stopped)

    def _write(self, has_stopped: bool) -> None:
        if self._folder.now_s() >= self._next_code_check:
            self._next_code_check = self._folder.now_s() + _CODE_INTERVAL_S
            if (code := self._code()) != self._saved_code:
                self._crash_files.save_code(code)
                self._saved_code = code
        activity, threads = self._activity, () if has_stopped else _threads()
        files = tuple(self._tail.files)
        self._crash_files.save(
            Heartbeat(activity.now_s(), activity.steps, activity.is_evaluating, threads, files, has_stopped)
        )


def _threads() -> tuple[ThreadStack, ...]:
    threads = threading.enumerate()[:_MOST_THREADS]
    return tuple(ThreadStack(thread.name, thread.ident, _frames(thread.ident)) for thread in threads if thread.ident)


def _frames(thread: int) -> tuple[Frame, ...]:
    frames = stack_of(sys._current_frames().get(thread))[-_MOST_FRAMES:]
    return tuple(Frame(f.f_code.co_name, f.f_code.co_filename, f.f_lineno or 0, None, False) for f in frames)
