"""The one thread of a probe that touches the run folder, so that a slow disk holds up nothing else."""

from collections.abc import Callable

from paddlemem.core import files
from paddlemem.core.budget import EARLY_S
from paddlemem.core.run.folder import RunFolder
from paddlemem.probe.threads import Flag, OwnThread

# What happened a second before a kill must be on disk.
_EARLY_INTERVAL_S, _STEADY_INTERVAL_S = 0.2, 0.75


class Writer:
    def __init__(self, folder: RunFolder, write: Callable[[bool], None], age_s: Callable[[], float]) -> None:
        """`write` is told whether it is the last time."""
        self.is_folder_gone = False  # the run is over and this process outlives it, or its folder was deleted
        self._folder, self._write, self._age_s = folder, write, age_s
        self._stopping, self._thread = Flag(), OwnThread("writer", self._run)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def _run(self) -> None:
        while not self._folder.clock.wait(self._stopping, self._interval_s()):
            if not files.exists(self._folder.scratch):
                self.is_folder_gone = True
                return
            self._write(False)
        self._write(True)

    def _interval_s(self) -> float:
        return _EARLY_INTERVAL_S if self._age_s() < EARLY_S else _STEADY_INTERVAL_S
