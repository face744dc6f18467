"""The monitor's main loop, from the first sample to the report."""

import contextlib
import functools
import os
import sys
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from paddlemem.core import standby
from paddlemem.core.budget import Poll, TimeShare
from paddlemem.core.error_boundary import ErrorBoundary
from paddlemem.core.run.folder import RunFolder
from paddlemem.core.run.owner import this_process
from paddlemem.core.run.reader import LIVE_DETAIL, Run, RunReader
from paddlemem.core.run.records import Ending, Note
from paddlemem.monitor.captures.queue import Captures
from paddlemem.monitor.exits import ExitRecorder
from paddlemem.monitor.gpus import GpuSampler
from paddlemem.monitor.hangs import HangDetector
from paddlemem.monitor.local_journals import LocalJournals
from paddlemem.monitor.sampling import MachineSampler
from paddlemem.system.limit import LimitReader
from paddlemem.system.process_tree import ProcessHandle, TreeSampler

if TYPE_CHECKING:
    from paddlemem.monitor.views import Views

_POLL = Poll(0.05, 0.25)
_VIEW_INTERVAL_S = 0.8
_VIEW_TIME_SHARE = TimeShare(0.05, 0.004)
_VIEW_GAP = 1 / 10  # of the time since the verdict changed
# A large job's view is not put off for longer than this, unless it would take even more than this share.
_STALE_VIEW_S, _STALE_VIEW_SHARE = 10.0, 0.15
# A driver that is not kept loaded takes seconds to start. The run does not wait longer than this for it.
_DRIVER_WAIT_S = 2.0


def main(run_path: str, owner_pid: str, root_pid: str = "") -> None:
    """Closes its output when the run may begin. A root that is yet to be started is then named on its input."""
    # The user's code may wait for all of its children, or end them.
    if root_pid == owner_pid and this_process():
        if os.fork():
            os._exit(0)
        print("detached", this_process(), flush=True)
    folder = RunFolder.open(run_path)
    name = this_process() if root_pid == owner_pid and folder.manifest.kernel else None
    listener, owner = standby.listen(name) if name else None, ProcessHandle(int(owner_pid))
    monitor = Monitor(folder, int(owner_pid), int(root_pid) if root_pid else None)
    monitor.start()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    if not root_pid and (named := sys.stdin.readline().strip()):
        monitor.follow(int(named))
    monitor.run()
    if listener and monitor.has_left_nothing:
        os.chdir("/")  # so that the kernel's folder can be unmounted
        for path, environment, let_begin in standby.later_runs(listener, int(owner_pid), owner.is_alive):
            monitor = Monitor(_enter(path, environment), int(owner_pid), int(owner_pid))
            monitor.start()
            let_begin()
            monitor.run()
            os.chdir("/")
            if not monitor.has_left_nothing:
                return


def _enter(run_path: str, environment: dict[str, str]) -> RunFolder:
    """Takes on what a new monitor would have inherited."""
    folder = RunFolder.open(run_path)
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder.manifest.directory)
    with folder.monitor_log.open("ab") as log:
        os.dup2(log.fileno(), 2)
    return folder


class Monitor:
    """The owner is the process that started the run. The root is the top of the process tree that is measured."""

    def __init__(self, folder: RunFolder, owner_pid: int, root_pid: int | None) -> None:
        self._folder, self._is_watch = folder, folder.manifest.watched_pid is not None
        self._root, self._owner = ProcessHandle(root_pid), ProcessHandle(owner_pid)
        self._journal = folder.journal(f"watcher-{os.getpid()}")
        self._reader = RunReader(folder, LIVE_DETAIL)
        self._tree = TreeSampler(self._root, folder.local, folder.now_s)
        self._tree.separate_pids = frozenset(folder.manifest.attached_pids)
        limit = LimitReader(folder.manifest.limit_bytes, pid=folder.manifest.watched_pid)
        self._finishing = threading.Event()
        self._gpus = GpuSampler(folder, self._journal, self._tree.pids)
        self._gpu_thread = self._thread(ErrorBoundary("cards", self._note), self._gpus.sample_until)
        self._exits = ExitRecorder(folder, self._journal, self._tree, limit)
        self._hangs = HangDetector(folder, self._journal)
        self._exits_boundary = ErrorBoundary("last_words", self._note)
        self._sampler = MachineSampler(folder, self._journal, self._tree, limit, self._record_exits)
        self._sampling_boundary = ErrorBoundary("sampling", self._note)
        self._local_journals, self._next_view_s = LocalJournals(folder), 0.0
        self._verdict, self._verdict_since_s, self._were_lines_known = "", 0.0, False

    def start(self) -> None:
        """Samples before any slow import, since the run waits for that sample."""
        if self._reader.read().ending is None:
            self._sampling_boundary.run(self._sampler.sample)
            self._gpu_thread.start()
            self._gpus.has_begun.wait(_DRIVER_WAIT_S)
        else:
            self._sampling_boundary.is_on = False  # started only to finish what an earlier monitor left

    def follow(self, root_pid: int) -> None:
        self._root.follow(root_pid)
        self._sampling_boundary.run(self._sampler.sample)

    def run(self) -> None:
        """Returns when the run is over and its report is written."""
        captures = Captures(self._folder, self._journal, self._note)
        threads = [
            self._thread(self._sampling_boundary, self._sampler.sample_until),
            self._thread(ErrorBoundary("lines", self._note), captures.reduce_until),
        ]
        for thread in threads:
            thread.start()
        run = self._poll_until_over()
        self._finishing.set()
        for thread in threads:
            thread.join()
        if self._gpu_thread.is_alive():
            self._gpu_thread.join(_DRIVER_WAIT_S)
        if self._folder.scratch.exists():
            self._finish(run)
        self._folder.remove_working_files()

    @property
    def has_left_nothing(self) -> bool:
        """Its owner takes it to be at work while the scratch folder is there. A thread may be stuck in a driver."""
        return not (self._folder.scratch.exists() or self._gpu_thread.is_alive())

    def _thread(self, boundary: ErrorBoundary, work_until: Callable[[threading.Event], None]) -> threading.Thread:
        return threading.Thread(target=boundary.run, args=(work_until, self._finishing), daemon=True)

    def _record_exits(self) -> None:
        self._exits_boundary.run(self._exits.sample)

    def _poll_until_over(self) -> Run:
        has_local = True
        while True:
            is_orphaned = not (self._owner.is_alive() or (self._root.is_alive() and not self._is_watch))
            if is_orphaned:
                self._record_exits()  # before the root's parent collects its status
            self._local_journals.carry()
            if has_local and not (has_local := self._folder.local.exists()):
                self._note("local_deleted", "")
            run, age_s = self._reader.read(), self._folder.now_s()
            self._tree.separate_pids |= {log.pid for log in run.processes if log.rank}
            self._gpus.logs = tuple(run.processes)
            if run.ending or is_orphaned or not self._folder.scratch.exists():
                return run
            if self._exits_boundary.run(self._hangs.check):
                ErrorBoundary("writing", self._note).run(lambda: self._views.write_report())
                self._next_view_s = min(self._next_view_s, age_s)
            if age_s >= self._next_view_s:
                self._update_view(run, age_s)
            self._folder.clock.sleep(_POLL.wait_s(age_s))

    def _update_view(self, run: Run, age_s: float) -> None:
        # A new boundary each time, since a fault may be that of one moment's data.
        started, boundary = time.thread_time(), ErrorBoundary("update", self._note)
        boundary.run(self._write_view_unless_refused, run)
        cost_s = time.thread_time() - started if self._next_view_s else 0.0  # the first has the imports
        # After a new verdict, the next may be seconds away, as at the start of a run.
        rest_s = _VIEW_TIME_SHARE.nearest_rest_s(cost_s, _VIEW_GAP * (age_s - self._verdict_since_s))
        rest_s = min(rest_s, max(_STALE_VIEW_S, cost_s / _STALE_VIEW_SHARE))
        self._next_view_s = age_s + max(_VIEW_INTERVAL_S if boundary.is_on else _STALE_VIEW_S, rest_s)

    def _finish(self, run: Run) -> None:
        # An owner that has written the ending waits to show the result.
        owner_waits, writing = run.ending is not None, ErrorBoundary("writing", self._note)
        if self._is_watch and not owner_waits:
            writing.run(self._journal.write, Ending(run.duration_s, "detached" if self._root.is_alive() else "gone"))
        self._local_journals.carry()
        self._exits_boundary.run(self._exits.finish, self._reader.read())
        writing.run(self._write_result, owner_waits)

    @functools.cached_property
    def _views(self) -> "Views":
        from paddlemem.monitor.views import Views

        return Views(self._folder, self._note)

    def _write_view(self, run: Run) -> None:
        findings = self._views.write_view(run)
        if findings.verdict != self._verdict:
            self._verdict, self._verdict_since_s = findings.verdict, self._folder.now_s()
        # One analysis alone may leave a few MiB unexplained by chance, which is not worth a memray window.
        self._folder.set_lines_known(findings.are_lines_known or self._were_lines_known)
        self._were_lines_known = findings.are_lines_known
        capacities = (device.capacity_bytes for device in findings.devices)
        self._sampler.device_capacity_bytes = min(filter(None, capacities), default=None)

    def _write_view_unless_refused(self, run: Run) -> None:
        with contextlib.suppress(OSError):  # the journal tells of the disk
            self._write_view(run)

    def _write_result(self, owner_waits: bool) -> None:
        if not owner_waits:
            if not self._is_watch:
                self._journal.write(Ending(self._reader.read().duration_s, "lost"))
            self._folder.live_view.unlink(missing_ok=True)
        run = self._views.write_report()
        if owner_waits:
            self._write_view(run)
        else:
            self._views.write_summary(run)

    def _note(self, reason: str, detail: str) -> None:
        self._journal.write(Note(self._folder.now_s(), reason, detail))
