"""Leaves in the scratch folder all that a post-mortem of this process will need."""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Callable

from paddlemem.census.frames import stack_of
from paddlemem.probe.activity import Activity
from paddlemem.probe.dying.fatal import FatalSignals
from paddlemem.probe.dying.tail import OutputTail
from paddlemem.probe.guard import Guard
from paddlemem.probe.patches import Patches
from paddlemem.run.code import UserCode
from paddlemem.run.folder import RunFolder
from paddlemem.run.records import Frame, ThreadStack
from paddlemem.run.remains import Pulse, Remains

CAN_HEAR_LAST_WORDS = hasattr(os, "fork")
_MOST_THREADS, _MOST_FRAMES = 24, 40
_CODE_INTERVAL_S = 1.0


class Witness:
    def __init__(
        self, folder: RunFolder, activity: Activity, code: Callable[[], UserCode], note: Callable[[str, str], None]
    ) -> None:
        self._folder, self._activity, self._code = folder, activity, code
        self._remains, self._patches = Remains(folder.scratch, os.getpid()), Patches()
        self._signals, self._tail = FatalSignals(self._remains.fault, self._patches), OutputTail(self._remains.output)
        self._guard, self._tail_guard = Guard("last_words", note), Guard("last_words", note)
        self._saved_code: UserCode | None = None
        self._next_code_check = 0.0

    def start(self, with_tail: bool) -> None:
        if CAN_HEAR_LAST_WORDS:
            self._guard.run(self._signals.arm)
            if with_tail and self._folder.manifest.tail:
                self._tail_guard.run(self._tail.start)
        self.beat()

    def paddle_imported(self) -> None:
        self._next_code_check = 0.0
        if CAN_HEAR_LAST_WORDS:
            self._guard.run(self._signals.arm)

    def beat(self) -> None:
        self._tail_guard.run(self._tail.tend)
        self._guard.run(self._write, has_stopped=False)

    def stop(self) -> None:
        self._tail.stop()
        self._signals.disarm()
        self._patches.undo()
        with contextlib.suppress(OSError):
            self._write(has_stopped=True)
        self._guard.is_on = False

    def forked(self) -> None:
        self._guard.is_on = False
        self._tail.let_go()
        self._signals.disarm()

    def _write(self, has_stopped: bool) -> None:
        if time.monotonic() >= self._next_code_check:
            self._next_code_check = time.monotonic() + _CODE_INTERVAL_S
            if (code := self._code()) != self._saved_code:
                self._remains.save_code(code)
                self._saved_code = code
        activity, threads = self._activity, () if has_stopped else _threads()
        files = tuple(self._tail.files)
        self._remains.save(Pulse(activity.now_s(), activity.steps, activity.is_evaluating, threads, files, has_stopped))


def _threads() -> tuple[ThreadStack, ...]:
    threads = [thread for thread in threading.enumerate()[:_MOST_THREADS] if not thread.name.startswith("paddlemem")]
    return tuple(ThreadStack(thread.name, thread.ident, _frames(thread.ident)) for thread in threads if thread.ident)


def _frames(thread: int) -> tuple[Frame, ...]:
    frames = stack_of(sys._current_frames().get(thread))[-_MOST_FRAMES:]
    return tuple(Frame(f.f_code.co_name, f.f_code.co_filename, f.f_lineno or 0, None, False) for f in frames)
