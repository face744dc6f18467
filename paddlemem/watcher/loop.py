"""The watcher's main loop, from the first sample to the report."""

import contextlib
import os
import shutil
import subprocess
import threading
import time
from pathlib import Path

from paddlemem.machine.limit import LimitReader
from paddlemem.machine.tree import ProcessHandle, TreeSampler
from paddlemem.probe.guard import Guard
from paddlemem.run.capture import CaptureInfo, info_path, waiting_captures
from paddlemem.run.codec import decode_record, to_json
from paddlemem.run.folder import RunFolder, replace_file
from paddlemem.run.reader import Run, RunReader
from paddlemem.run.records import Ending, MachineSample, Note
from paddlemem.run.remains import overwrite
from paddlemem.run.room import Room
from paddlemem.watcher.cards import CardSampler
from paddlemem.watcher.deaths import Deaths
from paddlemem.watcher.spawn import spawn

_SHORTEST_SAMPLE_GAP_S = 0.05
_LONGEST_SAMPLE_GAP_S = 0.5
_SAMPLE_RESOLUTION = 1 / 200
_POLL_S = 0.05
_VIEW_INTERVAL_S = 0.8
# A long run's analysis takes longer, and is then done less often.
_VIEW_TIME_SHARE = 0.15
_REDUCE_TIMEOUT_S = 120
# A driver that is not kept loaded takes seconds to start. The run does not wait longer than this for it.
_DRIVER_WAIT_S = 2.0
_SHORT_OF_MEMORY_BYTES = 96 * 2**20


def main(run_path: str, root_pid: str, owner_pid: str) -> None:
    Watcher(RunFolder.open(run_path), int(root_pid), int(owner_pid)).watch()


class Watcher:
    def __init__(self, folder: RunFolder, root_pid: int, owner_pid: int) -> None:
        self._folder = folder
        self._root, self._owner = ProcessHandle(root_pid), ProcessHandle(owner_pid)
        self._journal = folder.journal(f"watcher-{os.getpid()}")
        self._reader = RunReader(folder)
        self._tree = TreeSampler(self._root, folder.path)
        self._limit = LimitReader(folder.manifest.limit_bytes)
        self._cards = CardSampler(folder, self._journal, self._tree.pids)
        self._finishing = threading.Event()
        self._deaths = Deaths(folder, self._journal, self._tree, self._limit)
        self._deaths_guard = Guard("last_words", self._note)
        self._device_room_bytes: int | None = None

    def watch(self) -> None:
        """Samples first, before any slow import, since the run waits for that sample."""
        sampling = Guard("sampling", self._note)
        card_job = (self._cards.sample_until, self._finishing)
        card_thread = threading.Thread(target=Guard("cards", self._note).run, args=card_job, daemon=True)
        if self._reader.read().ending is None:
            sampling.run(self._sample)
            card_thread.start()
            self._cards.has_begun.wait(_DRIVER_WAIT_S)
        else:
            sampling.is_on = False  # started only to finish what an earlier watcher left
        os.close(1)
        threads = [
            threading.Thread(target=sampling.run, args=(self._sample_until_finished,), daemon=True),
            threading.Thread(target=Guard("lines", self._note).run, args=(self._reduce_until_finished,), daemon=True),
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
            self._deaths_guard.run(self._deaths.finish, self._reader.read())
            Guard("writing", self._note).run(self._write_result, is_awaited=run.ending is not None)
            shutil.rmtree(self._folder.scratch, ignore_errors=True)

    def _follow(self) -> Run:
        viewing, next_view = Guard("view", self._note), 0.0
        while True:
            is_deserted = not (self._root.is_alive() or self._owner.is_alive())
            if is_deserted:
                self._deaths_guard.run(self._deaths.sample)  # before its parent collects it
            run = self._reader.read()
            self._tree.rank_pids = frozenset(log.pid for log in run.processes if log.rank)
            self._cards.logs = tuple(run.processes)
            if run.ending or is_deserted or not self._folder.scratch.exists():
                return run
            if self._deaths_guard.run(self._deaths.look_for_hangs):
                Guard("writing", self._note).run(self._write_report)
            if (started := time.monotonic()) >= next_view:
                cpu_started = time.thread_time()
                viewing.run(self._write_view, run)
                cost_s = time.thread_time() - cpu_started if next_view else 0.0  # the first has the imports
                next_view = started + max(_VIEW_INTERVAL_S, cost_s / _VIEW_TIME_SHARE)
            time.sleep(_POLL_S)

    def _write_view(self, run: Run) -> None:
        from paddlemem.analysis.analyse import analyse
        from paddlemem.view.card import render_snapshot

        share = run.manifest.share
        findings = analyse(run, share)
        self._device_room_bytes = min(filter(None, (device.room_bytes for device in findings.devices)), default=None)
        snapshot = render_snapshot(findings, run.manifest.lang, self._folder.report_label(share))
        replace_file(self._folder.live_view, to_json(snapshot))

    def _write_report(self) -> Run:
        from paddlemem.view.report import render_report

        run = self._reader.read()
        replace_file(self._folder.report, render_report([run], run.manifest.lang, run.manifest.share))
        return run

    def _write_result(self, is_awaited: bool) -> None:
        if not is_awaited:
            self._journal.write(Ending(self._reader.read().duration_s, "lost"))
            self._folder.live_view.unlink(missing_ok=True)
        run = self._write_report()
        if is_awaited:
            self._write_view(run)

    def _sample(self) -> None:
        self._deaths_guard.run(self._deaths.sample)
        if groups := self._tree.sample():
            limit = self._limit.read(sum(group.pss_bytes for group in groups))
            at_s, shm_bytes = self._folder.now_s(), self._tree.shm_bytes()
            sample = MachineSample(at_s, groups, shm_bytes, limit.limit_bytes, limit.source, limit.available_bytes)
            self._journal.write(sample)
            self._folder.set_short_of_memory(limit.available_bytes < _SHORT_OF_MEMORY_BYTES)
            if self._folder.manifest.guard:
                own = {
                    str(g.pid): (g.anonymous_bytes or 0) + limit.available_bytes for g in groups if g.role != "worker"
                }
                overwrite(self._folder.room, Room(limit.limit_bytes, own, self._device_room_bytes))

    def _sample_until_finished(self) -> None:
        while not self._finishing.wait(self._sample_gap_s()):
            self._sample()

    def _sample_gap_s(self) -> float:
        return min(max(_SAMPLE_RESOLUTION * self._folder.now_s(), _SHORTEST_SAMPLE_GAP_S), _LONGEST_SAMPLE_GAP_S)

    def _reduce_until_finished(self) -> None:
        is_last_round = False
        while not is_last_round:
            is_last_round = self._finishing.wait(2 * _POLL_S)
            for capture in waiting_captures(self._folder.scratch):
                info = CaptureInfo.load(capture)
                if info.closed or is_last_round or not ProcessHandle(info.pid).is_alive():
                    self._reduce(capture)
                    info_path(capture).unlink(missing_ok=True)

    def _reduce(self, capture: Path) -> None:
        if not capture.exists():
            return
        with spawn("paddlemem.watcher.reduce", self._folder, capture, stdout=subprocess.PIPE) as reducer:
            try:
                output, _ = reducer.communicate(timeout=_REDUCE_TIMEOUT_S)
            except subprocess.TimeoutExpired:
                reducer.kill()
                output = b""
        capture.unlink(missing_ok=True)
        if reducer.returncode:
            self._note("capture_unreadable", "")
        elif window := decode_record(output):
            self._journal.write(window)

    def _note(self, reason: str, detail: str) -> None:
        with contextlib.suppress(OSError):
            self._journal.write(Note(self._folder.now_s(), reason, detail))
