"""Notes how the run's processes end, and what they leave behind."""

import re
import signal

from paddlemem.core.run.crash_files import CrashFiles, samples_of_worker
from paddlemem.core.run.folder import Journal, RunFolder
from paddlemem.core.run.reader import Run
from paddlemem.core.run.records import OomKills, ProcessEnded
from paddlemem.system.leftovers import find_leftovers
from paddlemem.system.limit import LimitReader
from paddlemem.system.process_tree import ProcessHandle, TreeSampler

_RELAY_SAVES_WITHIN_S = 0.3
_KILLED_WORKER = re.compile(r"DataLoader process \(pid +(\d{1,9})\)[^.]*signal: Killed")


class ExitRecorder:
    def __init__(self, folder: RunFolder, journal: Journal, tree: TreeSampler, limit: LimitReader) -> None:
        self._folder, self._journal, self._tree, self._limit = folder, journal, tree, limit
        self._oom_kills: int | None = None
        self._ended: set[int] = set()

    def sample(self) -> None:
        """A status can be read only until the parent collects it. Jupyter and Paddle's loader take seconds to."""
        if (count := self._limit.oom_kills()) not in (None, self._oom_kills):
            self._oom_kills = count
            self._journal.write(OomKills(self._folder.now_s(), count or 0))
        for pid, worker_of, code in self._tree.exit_codes():
            if code and pid not in self._ended:
                self._ended.add(pid)
                samples = samples_of_worker(self._folder.local, pid) if worker_of else ()
                self._journal.write(ProcessEnded(self._folder.now_s(), pid, worker_of, code, samples))

    def finish(self, run: Run) -> None:
        self.sample()
        crash_files = [
            (each, not ProcessHandle(each.pid).is_alive()) for each in CrashFiles.all_in(self._folder.scratch)
        ]
        has_vanished = any(
            is_gone and (heartbeat := each.heartbeat()) and not heartbeat.has_stopped for each, is_gone in crash_files
        )
        has_failed = run.ending is None or run.ending.how not in ("finished", "interrupt", "detached")
        if not (has_vanished or has_failed or any(not failure.in_loader for failure in run.failures)):
            return
        self._note_workers_that_paddle_saw_killed(run)
        self._folder.clock.sleep(_RELAY_SAVES_WITHIN_S)
        for each, is_gone in crash_files:
            if dump := each.crash_dump(is_gone):
                self._journal.write(dump)
        since_unix_s = self._folder.manifest.started_unix_s
        leftovers = find_leftovers(self._folder.now_s(), *self._tree.left_behind(), since_unix_s)
        if leftovers.orphans or leftovers.shm_files:
            self._journal.write(leftovers)

    def _note_workers_that_paddle_saw_killed(self, run: Run) -> None:
        """It may have collected one between two samples."""
        for failure in run.failures:
            for pid in set(map(int, _KILLED_WORKER.findall(failure.message))) - self._ended:
                samples = samples_of_worker(self._folder.local, pid)
                self._journal.write(ProcessEnded(failure.at_s, pid, failure.pid, -signal.SIGKILL, samples))
