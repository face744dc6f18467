"""Notes how the run's processes end, or hang, and what they leave behind."""

import re
import signal
import time

from paddlemem.crashlog.frames import waits_for_dead_loader
from paddlemem.machine.leftovers import find_leftovers
from paddlemem.machine.limit import LimitReader
from paddlemem.machine.tree import ProcessHandle, TreeSampler
from paddlemem.run.folder import Journal, RunFolder
from paddlemem.run.reader import Run
from paddlemem.run.records import Hang, LastWords, OomKills, ProcessEnded
from paddlemem.run.remains import Remains, samples_of_worker

_LOOK_INTERVAL_S = 1.0
_HUNG_AFTER_S = 5.0
_RELAY_SAVES_WITHIN_S = 0.3
_FATAL_MESSAGE_LENGTH = 1000
_KILLED_WORKER = re.compile(r"DataLoader process \(pid +(\d{1,9})\)[^.]*signal: Killed")
# How glibc's message begins, and how Paddle's ends.
_FATAL_LINE = re.compile(
    r"\*\*\* Error in|(?:malloc|free|realloc|munmap)\w*\(\): |double free or|corrupted "
    r"|FatalError: `| *\[(?:Signal|Time)Info: "
)
_WAITING = re.compile(r"subprocess\.py|multiprocessing|pexpect")


class Deaths:
    def __init__(self, folder: RunFolder, journal: Journal, tree: TreeSampler, limit: LimitReader) -> None:
        self._folder, self._journal, self._tree, self._limit = folder, journal, tree, limit
        self._oom_kills: int | None = None
        self._ended: set[int] = set()
        self._next_look = 0.0
        self._states: dict[int, tuple[object, float]] = {}  # each process's step and main stack, and since when
        self._suspected: dict[int, bool] = {}
        self._hung: set[int] = set()

    def sample(self) -> None:
        """A status can be read only until the parent collects it. Jupyter and Paddle's loader take seconds to."""
        if (count := self._limit.oom_kills()) not in (None, self._oom_kills):
            self._oom_kills = count
            self._journal.write(OomKills(self._folder.now_s(), count or 0))
        for pid, worker_of, code in self._tree.exit_codes():
            if code and pid not in self._ended:
                self._ended.add(pid)
                samples = samples_of_worker(self._folder.scratch, pid) if worker_of else ()
                self._journal.write(ProcessEnded(self._folder.now_s(), pid, worker_of, code, samples))

    def look_for_hangs(self) -> bool:
        """Whether a process has just been found to hang, or to have gone on after all."""
        if (now := time.monotonic()) < self._next_look:
            return False
        self._next_look = now + _LOOK_INTERVAL_S
        return any([self._has_changed(remains, now) for remains in Remains.all_in(self._folder.scratch)])  # noqa: C419

    def finish(self, run: Run) -> None:
        self.sample()
        remains = [(each, not ProcessHandle(each.pid).is_alive()) for each in Remains.all_in(self._folder.scratch)]
        has_vanished = any(is_gone and (pulse := each.pulse()) and not pulse.has_stopped for each, is_gone in remains)
        has_failed = run.ending is None or run.ending.how not in ("finished", "interrupt")
        if not (has_vanished or has_failed or any(not failure.in_loader for failure in run.failures)):
            return
        self._note_workers_that_paddle_saw_killed(run)
        if has_vanished:
            time.sleep(_RELAY_SAVES_WITHIN_S)
        for each, is_gone in remains:
            if words := each.last_words(is_gone):
                self._journal.write(words)
        since_unix_s = self._folder.manifest.started_unix_s
        leftovers = find_leftovers(self._folder.now_s(), *self._tree.left_behind(), since_unix_s)
        if leftovers.orphans or leftovers.shm_files:
            self._journal.write(leftovers)

    def _note_workers_that_paddle_saw_killed(self, run: Run) -> None:
        """It may have collected one between two samples."""
        for failure in run.failures:
            for pid in set(map(int, _KILLED_WORKER.findall(failure.message))) - self._ended:
                samples = samples_of_worker(self._folder.scratch, pid)
                self._journal.write(ProcessEnded(failure.at_s, pid, failure.pid, -signal.SIGKILL, samples))

    def _has_changed(self, remains: Remains, now: float) -> bool:
        pid, pulse = remains.pid, remains.pulse()
        if pulse is None or pulse.has_stopped:
            return False
        state = (pulse.steps, pulse.threads[:1])
        if self._states.get(pid, (None, 0.0))[0] != state:
            self._states[pid] = (state, now)
        is_still = now - self._states[pid][1] >= _HUNG_AFTER_S and ProcessHandle(pid).is_stuck()
        words = remains.last_words(is_gone=False) if is_still else None
        is_hung = words is not None and _are_fatal(words)
        # The message may have come only now, after a long stillness, with the end just behind it.
        was_seen, self._suspected[pid] = self._suspected.get(pid), is_hung
        if is_hung == (pid in self._hung) or (is_hung and not was_seen) or not ProcessHandle(pid).is_alive():
            return False
        self._hung ^= {pid}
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
