"""Finds a process that has failed and cannot exit."""

import re
import time
from dataclasses import dataclass

from paddlemem.crashlog.frames import waits_for_dead_loader
from paddlemem.machine.tree import ProcessHandle
from paddlemem.run.folder import Journal, RunFolder
from paddlemem.run.records import Hang, LastWords
from paddlemem.run.remains import Remains

_LOOK_INTERVAL_S = 1.0
_HUNG_AFTER_S = 5.0
_FATAL_MESSAGE_LENGTH = 1000
# How glibc's message begins, and how Paddle's ends.
_FATAL_LINE = re.compile(
    r"\*\*\* Error in|(?:malloc|free|realloc|munmap)\w*\(\): |double free or|corrupted "
    r"|FatalError: `| *\[(?:Signal|Time)Info: "
)
_WAITING = re.compile(r"subprocess\.py|multiprocessing|pexpect")


@dataclass
class _Watched:
    state: object = None  # the step and the main stack
    since: float = 0.0
    is_suspected: bool = False
    is_hung: bool = False


class Hangs:
    def __init__(self, folder: RunFolder, journal: Journal) -> None:
        self._folder, self._journal = folder, journal
        self._next_look = 0.0
        self._watched: dict[int, _Watched] = {}

    def look(self) -> bool:
        """Whether a process has just been found to hang, or to have gone on after all."""
        if (now := time.monotonic()) < self._next_look:
            return False
        self._next_look = now + _LOOK_INTERVAL_S
        changes = [self._has_changed(remains, now) for remains in Remains.all_in(self._folder.scratch)]
        return any(changes)

    def _has_changed(self, remains: Remains, now: float) -> bool:
        pid, pulse = remains.pid, remains.pulse()
        if pulse is None or pulse.has_stopped:
            return False
        watched, state = self._watched.setdefault(pid, _Watched()), (pulse.steps, pulse.threads[:1])
        if watched.state != state:
            watched.state, watched.since = state, now
        is_still = now - watched.since >= _HUNG_AFTER_S and ProcessHandle(pid).is_stuck()
        words = remains.last_words(is_gone=False) if is_still else None
        is_hung = words is not None and _are_fatal(words)
        # The message may have come only now, after a long stillness, with the end just behind it.
        was_suspected, watched.is_suspected = watched.is_suspected, is_hung
        if is_hung == watched.is_hung or (is_hung and not was_suspected) or not ProcessHandle(pid).is_alive():
            return False
        watched.is_hung = is_hung
        if is_hung and words:
            self._journal.write(words)
        self._journal.write(Hang(self._folder.now_s(), pid, is_over=not is_hung))
        return True


def _are_fatal(words: LastWords) -> bool:
    """The output is shared with other processes, so it counts only at its very end, and while the user's code runs."""
    if words.fault or waits_for_dead_loader(words.threads):
        return True
    end = words.output[-_FATAL_MESSAGE_LENGTH:].rstrip()
    frames = words.threads[0].frames if words.threads else ()
    is_anothers = any(int(pid) != words.pid for pid in re.findall(r"received by PID (\d{1,9})", end))
    if is_anothers or not any(f.is_user_code for f in frames) or any(_WAITING.search(f.file) for f in frames):
        return False
    return bool(_FATAL_LINE.match(end.rpartition("\n")[2]))
