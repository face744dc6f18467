"""Has each finished capture reduced to a record, and deletes it unless it is to be kept."""

import shutil
import subprocess
import threading
from collections.abc import Callable
from pathlib import Path

from paddlemem.core.budget import Poll
from paddlemem.core.run.capture import CaptureInfo, info_path, waiting_captures
from paddlemem.core.run.codec import decode_record
from paddlemem.core.run.folder import Journal, RunFolder
from paddlemem.core.spawn import spawn
from paddlemem.system.process_tree import ProcessHandle

_POLL = Poll(0.1, 1.0)
_REDUCE_TIMEOUT_S = 120


class Captures:
    def __init__(self, folder: RunFolder, journal: Journal, note: Callable[[str, str], None]) -> None:
        self._folder, self._journal, self._note = folder, journal, note

    def reduce_until(self, finishing: threading.Event) -> None:
        is_last_round = False
        while not is_last_round:
            is_last_round = self._folder.clock.wait(finishing, _POLL.wait_s(self._folder.now_s()))
            for capture in waiting_captures(self._folder.local):
                info = CaptureInfo.load(capture)
                if info.closed or is_last_round or not ProcessHandle(info.pid).is_alive():
                    self._reduce(capture, is_kept=self._folder.manifest.keep_captures and info.tracer == "memray")
                    info_path(capture).unlink(missing_ok=True)

    def _reduce(self, capture: Path, is_kept: bool) -> None:
        if not capture.exists():
            return
        with spawn("paddlemem.monitor.captures.reduce", self._folder, capture) as reducer:
            try:
                output, _ = reducer.communicate(timeout=_REDUCE_TIMEOUT_S)
            except subprocess.TimeoutExpired:
                reducer.kill()
                output = b""
        if is_kept and not reducer.returncode:
            self._folder.captures.mkdir(exist_ok=True)
            shutil.move(capture, self._folder.captures / f"{capture.stem}.bin")
        capture.unlink(missing_ok=True)
        if reducer.returncode:
            self._note("capture_unreadable", "")
        elif window := decode_record(output):
            self._journal.write(window)
