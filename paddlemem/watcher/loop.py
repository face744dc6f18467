"""The watcher's main loop, from the first sample to the report."""

import contextlib
import functools
import os
import shutil
import sys
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from paddlemem.machine.limit import LimitReader
from paddlemem.machine.tree import ProcessHandle, TreeSampler
from paddlemem.pace import Poll, TimeShare
from paddlemem.probe.guard import Guard
from paddlemem.run.folder import RunFolder
from paddlemem.run.reader import LIVE_DETAIL, Run, RunReader
from paddlemem.run.records import Ending, Note
from paddlemem.watcher.captures import Captures
from paddlemem.watcher.cards import CardSampler
from paddlemem.watcher.deaths import Deaths
from paddlemem.watcher.hangs import Hangs
from paddlemem.watcher.sampling import MachineSampler

if TYPE_CHECKING:
    from paddlemem.watcher.views import Views

_POLL = Poll(0.05, 0.25)
_VIEW_INTERVAL_S = 0.8
_VIEW_TIME_SHARE = TimeShare(0.15, 0.008)
# A large job's view is not put off for longer than this, unless it would take even more than the early share.
_STALE_VIEW_S = 10.0
# A driver that is not kept loaded takes seconds to start. The run does not wait longer than this for it.
_DRIVER_WAIT_S = 2.0


def main(run_path: str, owner_pid: str, root_pid: str = "") -> None:
    Watcher(RunFolder.open(run_path), int(owner_pid), int(root_pid) if root_pid else None).watch()


class Watcher:
    """Closes its output when the run may begin. A root that is yet to be started is then named on its input."""

    def __init__(self, folder: RunFolder, owner_pid: int, root_pid: int | None) -> None:
        self._folder, self._awaits_root = folder, root_pid is None
        self._is_watch = folder.manifest.watched_pid is not None
        self._root, self._owner = ProcessHandle(root_pid), ProcessHandle(owner_pid)
        self._journal = folder.journal(f"watcher-{os.getpid()}")
        self._reader = RunReader(folder, LIVE_DETAIL)
        self._tree = TreeSampler(self._root, folder.path)
        limit = LimitReader(folder.manifest.limit_bytes, pid=folder.manifest.watched_pid)
        self._cards = CardSampler(folder, self._journal, self._tree.pids)
        self._finishing = threading.Event()
        self._deaths, self._hangs = Deaths(folder, self._journal, self._tree, limit), Hangs(folder, self._journal)
        self._deaths_guard = Guard("last_words", self._note)
        self._sampler = MachineSampler(folder, self._journal, self._tree, limit, self._look_for_deaths)

    def watch(self) -> None:
        """Samples first, before any slow import, since the run waits for that sample."""
        sampling = Guard("sampling", self._note)
        card_thread = self._thread(Guard("cards", self._note), self._cards.sample_until)
        if self._reader.read().ending is None:
            sampling.run(self._sampler.sample)
            card_thread.start()
            self._cards.has_begun.wait(_DRIVER_WAIT_S)
        else:
            sampling.is_on = False  # started only to finish what an earlier watcher left
        os.close(1)
        if self._awaits_root and (named := sys.stdin.readline().strip()):
            self._root.follow(int(named))
            sampling.run(self._sampler.sample)
        threads = [
            self._thread(sampling, self._sampler.sample_until),
            self._thread(Guard("lines", self._note), Captures(self._folder, self._journal, self._note).reduce_until),
        ]
        for thread in threads:
            thread.start()
        run = self._follow()
        self._finishing.set()
        for thread in threads:
            thread.join()
        if card_thread.is_alive():
            card_thread.join(_DRIVER_WAIT_S)
        if self._folder.scratch.exists():
            is_awaited, writing = run.ending is not None, Guard("writing", self._note)
            if self._is_watch and not is_awaited:
                writing.run(
                    self._journal.write, Ending(run.duration_s, "detached" if self._root.is_alive() else "gone")
                )
            self._deaths_guard.run(self._deaths.finish, self._reader.read())
            writing.run(self._write_result, is_awaited)
            shutil.rmtree(self._folder.scratch, ignore_errors=True)

    def _thread(self, guard: Guard, work_until: Callable[[threading.Event], None]) -> threading.Thread:
        return threading.Thread(target=guard.run, args=(work_until, self._finishing), daemon=True)

    def _look_for_deaths(self) -> None:
        self._deaths_guard.run(self._deaths.sample)

    def _follow(self) -> Run:
        viewing, next_view = Guard("update", self._note), 0.0
        while True:
            is_deserted = not (self._owner.is_alive() or (self._root.is_alive() and not self._is_watch))
            if is_deserted:
                self._look_for_deaths()  # before its parent collects it
            run, age_s = self._reader.read(), self._folder.now_s()
            self._tree.rank_pids = frozenset(log.pid for log in run.processes if log.rank)
            self._cards.logs = tuple(run.processes)
            if run.ending or is_deserted or not self._folder.scratch.exists():
                return run
            if self._deaths_guard.run(self._hangs.look):
                Guard("writing", self._note).run(lambda: self._views.write_report())
                next_view = min(next_view, age_s)
            if age_s >= next_view:
                started = time.thread_time()
                viewing.is_on = True  # a fault may be that of one moment's data
                viewing.run(self._write_view, run)
                cost_s = time.thread_time() - started if next_view else 0.0  # the first has the imports
                rest_s = min(
                    _VIEW_TIME_SHARE.rest_s(cost_s, age_s), max(_STALE_VIEW_S, cost_s / _VIEW_TIME_SHARE.early)
                )
                next_view = age_s + max(_VIEW_INTERVAL_S if viewing.is_on else _STALE_VIEW_S, rest_s)
            time.sleep(_POLL.wait_s(age_s))

    @functools.cached_property
    def _views(self) -> "Views":
        from paddlemem.watcher.views import Views

        return Views(self._folder)

    def _write_view(self, run: Run) -> None:
        rooms = (device.room_bytes for device in self._views.write_view(run).devices)
        self._sampler.device_room_bytes = min(filter(None, rooms), default=None)

    def _write_result(self, is_awaited: bool) -> None:
        if not is_awaited:
            if not self._is_watch:
                self._journal.write(Ending(self._reader.read().duration_s, "lost"))
            self._folder.live_view.unlink(missing_ok=True)
        run = self._views.write_report()
        if is_awaited:
            self._write_view(run)
        else:
            self._views.write_summary(run)

    def _note(self, reason: str, detail: str) -> None:
        with contextlib.suppress(OSError):
            self._journal.write(Note(self._folder.now_s(), reason, detail))
