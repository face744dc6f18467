"""Traces lines inside a DataLoader worker. The watcher judges workers from outside, so this records nothing else."""

import os
import threading
import time
from collections.abc import Callable

from paddlemem.probe import counters
from paddlemem.probe.patches import Patches
from paddlemem.probe.schedule import Progress, WorkerSchedule
from paddlemem.probe.threads import leave_signals_to_other_threads
from paddlemem.probe.windows import Windows
from paddlemem.run.capture import CellSource
from paddlemem.run.folder import RunFolder

_TEND_INTERVAL_S = 0.25


class WorkerTracer:
    def __init__(self, folder: RunFolder, cells: Callable[[], dict[str, CellSource]], parent_pid: int) -> None:
        self._started = time.monotonic()
        self._batches = 0
        self._schedule = WorkerSchedule()
        self._windows = Windows(folder, self._schedule, self._progress, cells, lambda *_: None, worker_of=parent_pid)
        self._patches = Patches()
        self._windows.install(self._patches)
        threading.Thread(target=self._tend, args=(folder,), name="paddlemem-probe", daemon=True).start()

    def batch_made(self) -> None:
        self._batches += 1
        self._schedule.add_batch(self._batches, counters.resident_bytes() or 0)
        self._windows.step_ended()

    def _tend(self, folder: RunFolder) -> None:
        """A worker can sit idle with a window open, and a persistent one outlives the run."""
        leave_signals_to_other_threads()
        while os.path.isdir(folder.scratch):
            time.sleep(_TEND_INTERVAL_S)
            self._windows.close_if_overdue()
        self._windows.stop()
        self._patches.undo()

    def _progress(self) -> Progress:
        return Progress(time.monotonic() - self._started - self._windows.paused_s, self._batches)
