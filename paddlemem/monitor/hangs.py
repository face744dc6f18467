"""Finds a process that has failed and cannot exit."""

import re
from dataclasses import dataclass

from paddlemem.core.run.crash_files import CrashFiles
from paddlemem.core.run.folder import Journal, RunFolder
from paddlemem.core.run.records import CrashDump, Hang
from paddlemem.crashlog.frames import waits_for_dead_loader
from paddlemem.system.process_tree import ProcessHandle

_CHECK_INTERVAL_S = 1.0
_HUNG_AFTER_S = 5.0
_FATAL_MESSAGE_LENGTH = 1000
# How glibc's message begins, and how Paddle's ends.
_FATAL_LINE = re.compile(
    r"\*\*\* Error in|(?:malloc|free|realloc|munmap)\w*\(\): |double free or|corrupted "
    r"|FatalError: `| *\[(?:Signal|Time)Info: "
)
_WAITING = re.compile(r"subprocess\.py|multiprocessing|pexpect")


@dataclass
class _ProcessState:
    position: object = None  # the step and the main stack
    since_s: float = 0.0
    is_suspected: bool = False
    is_hung: bool = False


class HangDetector:
    def __init__(self, folder: RunFolder, journal: Journal) -> None:
        self._folder, self._journal = folder, journal
        self._next_check_s = 0.0
        self._watched: dict[int, _ProcessState] = {}

    def check(self) -> bool:
        """Whether a process has just been found to hang, or to have gone on after all."""
        if (now := self._folder.now_s()) < self._next_check_s:
            return False
        self._next_check_s = now + _CHECK_INTERVAL_S
        changes = [self._has_changed(crash_files, now) for crash_files in CrashFiles.all_in(self._folder.scratch)]
        return any(changes)

    def _has_changed(self, crash_files: CrashFiles, now: float) -> bool:
        pid, heartbeat = crash_files.pid, crash_files.heartbeat()
        if heartbeat is None or heartbeat.has_stopped:
            return False
        watched, position = self._watched.setdefault(pid, _ProcessState()), (heartbeat.steps, heartbeat.threads[:1])
        if watched.position != position:
            watched.position, watched.since_s = position, now
        is_stalled = now - watched.since_s >= _HUNG_AFTER_S and ProcessHandle(pid).is_alive_and_not_dumping()
        dump = crash_files.crash_dump(is_gone=False) if is_stalled else None
        is_hung = dump is not None and _shows_a_fatal_error(dump)
        # The message may have come only now, after a long pause, and the process may be about to end.
        was_suspected, watched.is_suspected = watched.is_suspected, is_hung
        if is_hung == watched.is_hung or (is_hung and not was_suspected) or not ProcessHandle(pid).is_alive():
            return False
        watched.is_hung = is_hung
        if is_hung and dump:
            self._journal.write(dump)
        self._journal.write(Hang(self._folder.now_s(), pid, is_over=not is_hung))
        return True


def _shows_a_fatal_error(dump: CrashDump) -> bool:
    """The output is shared with other processes, so it counts only at its very end, and while the user's code runs."""
    if dump.fault or waits_for_dead_loader(dump.threads):
        return True
    end = dump.output[-_FATAL_MESSAGE_LENGTH:].rstrip()
    frames = dump.threads[0].frames if dump.threads else ()
    is_anothers = any(int(pid) != dump.pid for pid in re.findall(r"received by PID (\d{1,9})", end))
    if is_anothers or not any(f.is_user_code for f in frames) or any(_WAITING.search(f.file) for f in frames):
        return False
    return bool(_FATAL_LINE.match(end.rpartition("\n")[2]))
