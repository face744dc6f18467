"""What a probe measures with. The loop's thread uses these parts at steps, and the probe's thread between them."""

import threading
from collections.abc import Callable

from paddlemem.core.budget import RESTART_SCHEDULE_AFTER_S
from paddlemem.core.error_boundary import ErrorBoundary
from paddlemem.core.run.folder import RunFolder
from paddlemem.core.run.records import Cost, Note, Reading
from paddlemem.core.run.user_code import CellSource
from paddlemem.core.unpatched import get_ident, os
from paddlemem.probe import counters, stacks
from paddlemem.probe.allocations.schedule import START, Progress
from paddlemem.probe.allocations.windows import Windows
from paddlemem.probe.busy_time import BusyClock
from paddlemem.probe.oom_guard import OomGuard
from paddlemem.probe.paddle.activity import Activity, Listener
from paddlemem.probe.paddle.ops.windows import OpWindows
from paddlemem.probe.reclaimable import ReclaimableRecorder
from paddlemem.probe.recorder import Recorder
from paddlemem.probe.service.models import ModelWatch
from paddlemem.probe.snapshots import SnapshotTaker
from paddlemem.probe.stopwatch import Stopwatch
from paddlemem.probe.watch.watcher import StoreWatcher


class ProbeState:
    def __init__(self, folder: RunFolder, cells: Callable[[], dict[str, CellSource]], listener: Listener) -> None:
        self.folder = folder
        self.journal = folder.journal(f"probe-{os.getpid()}-{int(folder.now_s() * 1000)}")
        self.clock, self.stopwatch = BusyClock(), Stopwatch(folder.now_s)
        self.activity = Activity(listener, folder.now_s)
        self.recorder = Recorder(self.journal, self.activity, self.clock, self.note)
        holders_boundary = ErrorBoundary("holders", self.note)
        holders_boundary.is_on = folder.manifest.holders
        # An attached probe is started from a thread of the injector's.
        thread = (threading.main_thread().ident or 0) if folder.manifest.attached_pids else get_ident()
        self.holders = SnapshotTaker(folder, self.journal, cells, holders_boundary, self.stopwatch, thread)
        self._reclaimable = ReclaimableRecorder(folder, self.journal, self.stopwatch)
        self._reclaimable_boundary = ErrorBoundary("reclaimable", self.note)
        self.stores = StoreWatcher(self.journal, cells, self.progress, self.note, self.stopwatch)
        self.holders.holder_found = self.stores.holder_found
        self.holders.unbounded_holders = self.stores.unbounded_holders
        self.models = ModelWatch(self.journal, self.activity)
        self.oom_guard = OomGuard(folder) if folder.manifest.guard else None
        self.user_thread = stacks.UserThread(thread)
        self.windows: Windows | None = None
        self.ops: OpWindows | None = None
        self._origin = START

    def note(self, reason: str, detail: str) -> None:
        self.journal.add(Note(self.folder.now_s(), reason, detail))

    def progress(self) -> Progress:
        return Progress(self.clock.busy_s, self.activity.steps)

    def age(self) -> Progress:
        """Progress since the current cell or training began. The younger it is, the more often it is measured."""
        return self.progress().since(self._origin)

    def work_begins(self, steps_before: int) -> None:
        """Training or a cell begins. If that is late in the run, it gets the dense schedule of a new run."""
        if self.age().busy_s >= RESTART_SCHEDULE_AFTER_S:
            self._origin = Progress(self.clock.busy_s, steps_before)
            self.recorder.origin = self._origin
            self.holders.restart_schedule(self._origin)
            if self.windows:
                self.windows.restart_schedule(self._origin)

    def notify_ops(self, event: Callable[..., None], *arguments: object) -> None:
        if self.ops:
            self.ops.boundary.run(event, self.ops, *arguments)

    def pass_level_to_windows(self, reading: Reading | None) -> None:
        if self.windows and reading and reading.resident_bytes:
            level_bytes = self.in_use_bytes(reading.resident_bytes)
            self.windows.schedule.add_level(
                reading.busy_s, level_bytes, reading.heap_bytes, reading.address_space_bytes
            )

    def level_bytes(self, resident: counters.Resident) -> int:
        """All that may have a holder: in RAM, in mapped files and on devices."""
        return (resident.total_bytes or 0) - self.recorder.free_heap_bytes + self.recorder.device_bytes

    def in_use_bytes(self, resident_bytes: int | None) -> int:
        """What memray can show. A window costs too much to be opened for drift."""
        return (resident_bytes or 0) - self.recorder.free_heap_bytes - self.recorder.drift.size_bytes

    def is_memray_on(self) -> bool:
        return self.windows is not None and self.windows.is_open

    def take_snapshot_if_due(self, resident: counters.Resident, is_after_span: bool = False) -> bool:
        """False if none could be considered now."""
        is_slow = self.holders.is_costly or (self.windows and self.windows.is_open_for_native_frames)
        if not self.holders.is_on or (is_slow and self.is_memray_on()):
            return False
        level_bytes = self.level_bytes(resident)
        aside_bytes = level_bytes - self.in_use_bytes(resident.anonymous_bytes) - self.recorder.device_bytes
        self.holders.take_if_due(self.progress(), level_bytes, is_after_span, aside_bytes)
        if self.windows:
            self.windows.schedule.explained_since_s = self.holders.explained_since_s
        return True

    def measure_reclaimable(self, whatever_the_cost: bool = False) -> None:
        if self.holders.is_on and not self.is_memray_on():
            self._reclaimable_boundary.run(self._measure_reclaimable, whatever_the_cost)

    def _measure_reclaimable(self, whatever_the_cost: bool) -> None:
        recorder, predictors = self.recorder, self.activity.predictors
        self._reclaimable.measure_if_due(self.clock.busy_s, recorder.free_heap_bytes, whatever_the_cost)
        allocated_bytes = recorder.allocator.allocated_bytes() if whatever_the_cost and recorder.allocator else None
        if allocated_bytes and predictors.living:
            in_variables = self.holders.tensor_bytes(on_devices=recorder.device_bytes > 0)
            self._reclaimable.predictors_hold(allocated_bytes - in_variables, predictors.living)

    def write_totals(self) -> None:
        self.recorder.write_totals()
        stopwatch = self.stopwatch
        traced_s = self.windows.schedule.traced_s(self.progress()) if self.windows else 0.0
        self.journal.add(
            Cost(self.folder.now_s(), stopwatch.hooks_s, stopwatch.threads_s, stopwatch.paused_s, traced_s)
        )

    def drop_tracers(self) -> None:
        self.stores.stop()
        if self.recorder.allocator:
            self.recorder.allocator.ended_threads.stop()
        if self.ops:
            self.ops.drop()
        if self.windows:
            self.windows.stop()
