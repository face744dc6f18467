"""What a probe measures with. The loop's thread uses these parts at steps, and the probe's thread between them."""

import os
from collections.abc import Callable

from paddlemem.pace import BEGINS_ANEW_AFTER_S
from paddlemem.probe import counters, stacks
from paddlemem.probe.activity import Activity, Listener
from paddlemem.probe.clock import BusyClock
from paddlemem.probe.guard import Guard
from paddlemem.probe.headroom import Headroom
from paddlemem.probe.holders import Holders
from paddlemem.probe.lines.windows import Windows
from paddlemem.probe.ops.windows import OpWindows
from paddlemem.probe.recorder import Recorder
from paddlemem.probe.schedule import START, Progress
from paddlemem.probe.stopwatch import Stopwatch
from paddlemem.run.code import CellSource
from paddlemem.run.folder import RunFolder
from paddlemem.run.records import Cost, Note, Reading


class Parts:
    def __init__(self, folder: RunFolder, cells: Callable[[], dict[str, CellSource]], listener: Listener) -> None:
        self.folder = folder
        self.journal = folder.journal(f"probe-{os.getpid()}-{int(folder.now_s() * 1000)}")
        self.clock, self.stopwatch = BusyClock(), Stopwatch()
        self.activity = Activity(listener, folder.now_s)
        self.recorder = Recorder(self.journal, self.activity, self.clock, self.note)
        holders_guard = Guard("holders", self.note)
        holders_guard.is_on = folder.manifest.holders
        self.holders = Holders(folder, self.journal, cells, holders_guard, self.stopwatch)
        self.headroom = Headroom(folder) if folder.manifest.guard else None
        self.user_thread = stacks.UserThread()
        self.windows: Windows | None = None
        self.ops: OpWindows | None = None
        self._origin = START

    def note(self, reason: str, detail: str) -> None:
        self.journal.add(Note(self.folder.now_s(), reason, detail))

    def progress(self) -> Progress:
        return Progress(self.clock.busy_s, self.activity.steps)

    def age(self) -> Progress:
        """Of the work in hand, which sets how closely it is watched."""
        return self.progress().since(self._origin)

    def work_begins(self, steps_before: int) -> None:
        """Training or a cell does."""
        if self.age().busy_s >= BEGINS_ANEW_AFTER_S:
            self._origin = Progress(self.clock.busy_s, steps_before)
            self.recorder.origin = self._origin
            self.holders.begin_anew(self._origin)
            if self.windows:
                self.windows.begin_anew(self._origin)

    def tell_ops(self, event: Callable[..., None], *arguments: object) -> None:
        if self.ops:
            self.ops.guard.run(event, self.ops, *arguments)

    def tell_windows(self, reading: Reading | None) -> None:
        if self.windows and reading and reading.resident_bytes:
            self.windows.schedule.add_level(reading.busy_s, reading.resident_bytes, reading.heap_bytes)

    def is_memray_on(self) -> bool:
        return self.windows is not None and self.windows.is_open

    def take_census_if_due(self, resident: counters.Resident, is_after_span: bool = False) -> bool:
        """False if none could be considered now."""
        if not self.holders.is_on or (self.holders.is_costly and self.is_memray_on()):
            return False
        level_bytes = (resident.total_bytes or 0) + self.recorder.device_bytes
        self.holders.take_if_due(self.progress(), level_bytes, is_after_span)
        return True

    def write_totals(self) -> None:
        self.recorder.write_totals()
        watch, traced_s = self.stopwatch, self.windows.schedule.traced_s(self.progress()) if self.windows else 0.0
        self.journal.add(Cost(self.folder.now_s(), watch.hooks_s, watch.threads_s, watch.paused_s, traced_s))

    def drop_tracers(self) -> None:
        if self.ops:
            self.ops.drop()
        if self.windows:
            self.windows.stop()
