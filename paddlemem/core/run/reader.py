"""Reads a run folder, whole or as it grows."""

import contextlib
import itertools
import os
import time
from collections.abc import Iterable, Sized
from dataclasses import dataclass, field
from pathlib import Path

from paddlemem.core.errors import cannot_read
from paddlemem.core.run import records, thinning
from paddlemem.core.run.codec import Record, decode_record
from paddlemem.core.run.crash_files import CrashFiles
from paddlemem.core.run.folder import RunFolder
from paddlemem.core.run.owner import is_gone

# A run of half an hour is read whole for a report. The live view makes do with less, so that its cost stays level.
LIVE_DETAIL, _REPORT_DETAIL = 1, 16
# Recorders write every few seconds. A folder that is silent for this long has none left.
_ABANDONED_AFTER_S = 30.0
_SILENT_WITHOUT_OWNER_S = 1.5


@dataclass
class ProcessLog:
    """What the probe in one process recorded."""

    pid: int
    role: records.Role
    python: str | None  # None for a log that was made up from the monitor's samples
    paddle: str | None = None
    worker_of: int | None = None
    worker: int | None = None
    rank: records.RankFound | None = None
    readings: list[records.Reading] = field(default_factory=list)
    spans: list[records.PhaseSpan] = field(default_factory=list)
    totals: dict[records.Phase, records.PhaseTotal] = field(default_factory=dict)
    cost: records.Cost | None = None
    snapshots: list[records.HeapSnapshotTaken] = field(default_factory=list)
    holders: dict[int, records.Holder] = field(default_factory=dict)
    holder_sizes: dict[int, list[records.HolderSize]] = field(default_factory=dict)
    graph_sizes: dict[int, list[records.GraphsSized]] = field(default_factory=dict)
    types: records.TypesGrew | None = None
    largest: records.LargestHolders | None = None
    reclaimable: dict[str, list[records.Reclaimable]] = field(default_factory=dict)  # by cause
    model: records.ModelFound | None = None
    predictor_uses: list[records.PredictorUse] = field(default_factory=list)
    cell_ends: list[records.CellEnded] = field(default_factory=list)
    devices: dict[int, records.DeviceFound] = field(default_factory=dict)
    op_windows: list[records.OpWindow] = field(default_factory=list)
    unused_graphs: list[records.GraphUnused] = field(default_factory=list)
    has_driver_figures: bool = False  # its readings of devices are NVML's, in place of Paddle's counters


@dataclass
class Run:
    manifest: records.Manifest
    processes: list[ProcessLog] = field(default_factory=list)
    samples: list[records.MachineSample] = field(default_factory=list)
    windows: list[records.HeapWindow] = field(default_factory=list)
    cells: list[records.CellMark] = field(default_factory=list)
    notes: list[records.Note] = field(default_factory=list)
    work: list[records.WorkTime] = field(default_factory=list)
    ending: records.Ending | None = None
    gpus: records.GpusFound | None = None
    gpu_samples: dict[str, list[records.GpuSample]] = field(default_factory=dict)  # by UUID
    failures: list[records.Failure] = field(default_factory=list)
    crash_dumps: dict[int, records.CrashDump] = field(default_factory=dict)  # by pid
    ends: list[records.ProcessEnded] = field(default_factory=list)
    oom_kills: list[records.OomKills] = field(default_factory=list)
    hangs: set[int] = field(default_factory=set)  # the pids that hang now
    have_hung: set[int] = field(default_factory=set)
    leftovers: records.Leftovers | None = None
    folder: str = ""

    @property
    def duration_s(self) -> float:
        if self.ending:
            return self.ending.at_s
        last_readings = [process.readings[-1].at_s for process in self.processes if process.readings]
        return max([0.0, *last_readings, *(sample.at_s for sample in self.samples[-1:])])


class RunReader:
    def __init__(self, folder: RunFolder, detail: int = _REPORT_DETAIL) -> None:
        self._folder, self._thinner = folder, thinning.Thinner(detail)
        self._run = Run(folder.manifest, folder=str(folder.path))
        self._offsets: dict[str, int] = {}
        self._logs: dict[str, ProcessLog] = {}

    def read(self) -> Run:
        """The run so far. Each call parses only what was appended since the last."""
        for path in self._folder.journals():
            if os.path.getsize(path) == self._offsets.setdefault(path, 0):
                continue
            with open(path, "rb") as file:
                file.seek(self._offsets[path])
                for line in file:
                    if not line.endswith(b"\n"):
                        break
                    self._offsets[path] += len(line)
                    if record := decode_record(line):
                        self._take(path, record)
        return self._run

    def _take(self, path: str, record: Record) -> None:
        run = self._run
        match record:
            case records.ProcessStarted():
                self._logs[path] = ProcessLog(
                    record.pid, record.role, record.python, worker_of=record.worker_of, worker=record.worker
                )
                run.processes.append(self._logs[path])
            case records.MachineSample():
                self._thinner.append(run.samples, record, thinning.SAMPLES)
            case records.HeapWindow() if _is_consistent(record):
                run.windows.append(record)
            case records.GpusFound():
                run.gpus = record
            case records.GpuSample():
                self._thinner.append(run.gpu_samples.setdefault(record.uuid, []), record, thinning.GPU_SAMPLES)
            case records.CellMark():
                run.cells.append(record)
            case records.Note():
                run.notes.append(record)
            case records.WorkTime():
                run.work.append(record)
            case _ if not _add_to_ending(run, record) and path in self._logs:
                _add_to_log(self._logs[path], record, self._thinner)


def _add_to_ending(run: Run, record: Record) -> bool:
    match record:
        case records.Ending():
            run.ending = run.ending or record
        case records.Failure():
            run.failures.append(record)
        case records.CrashDump():
            run.crash_dumps[record.pid] = record
        case records.ProcessEnded():
            run.ends.append(record)
        case records.OomKills():
            run.oom_kills.append(record)
        case records.Hang():
            run.have_hung.add(record.pid)
            (run.hangs.discard if record.is_over else run.hangs.add)(record.pid)
        case records.Leftovers():
            run.leftovers = record
        case _:
            return False
    return True


def _add_to_log(log: ProcessLog, record: Record, thinner: thinning.Thinner) -> None:
    match record:
        case records.Reading():
            thinner.append(log.readings, record, thinning.READINGS)
        case records.PhaseSpan():
            thinner.append(log.spans, record, thinning.SPANS)
        case records.PhaseTotal():
            log.totals[record.phase] = record
        case records.Cost():
            log.cost = record
        case records.RankFound():
            # `paddle.distributed.spawn` starts ranks the way that workers are started.
            log.rank, log.role = record, "child" if log.role == "worker" else log.role
        case records.CellEnded():
            log.cell_ends.append(record)
        case _:
            _add_heap_record(log, record)


def _add_heap_record(log: ProcessLog, record: Record) -> None:
    match record:
        case records.HeapSnapshotTaken():
            log.snapshots.append(record)
        case records.Holder():
            log.holders[record.number] = record
        case records.HolderSize():
            log.holder_sizes.setdefault(record.number, []).append(record)
        case records.TypesGrew():
            log.types = record
        case records.LargestHolders():
            log.largest = record
        case records.Reclaimable():
            log.reclaimable.setdefault(record.cause, []).append(record)
        case _:
            _add_paddle_record(log, record)


def _add_paddle_record(log: ProcessLog, record: Record) -> None:
    match record:
        case records.PaddleFound():
            log.paddle = record.version
        case records.DeviceFound():
            log.devices[record.index] = record
        case records.OpWindow() if _has_sound_numbers(record):
            log.op_windows.append(record)
        case records.GraphsSized():
            log.graph_sizes.setdefault(record.number, []).append(record)
        case records.GraphUnused():
            log.unused_graphs.append(record)
        case records.ModelFound():
            log.model = record
        case records.PredictorUse():
            log.predictor_uses.append(record)


def _has_sound_numbers(window: records.OpWindow) -> bool:
    numbered: list[tuple[Iterable[int | None], Sized]] = [
        (window.change_ops, window.ops),
        (window.change_blocks, window.blocks),
        ((op.layer for op in window.ops), window.layers),
        ((block.layer for block in window.blocks), window.layers),
        ((op.stack for op in window.ops), window.stacks),
        (window.called_layers, window.layers),
        ([window.model_stack], window.stacks),
        (itertools.chain(*window.stacks), window.frames),
    ]
    is_sound = len(window.change_ops) == len(window.change_blocks) > 0 and all(window.stacks)
    return is_sound and all(n is None or 0 <= n < len(items) for numbers, items in numbered for n in numbers)


def _is_consistent(window: records.HeapWindow) -> bool:
    stacks = (*(each.frames for each in window.stacks), *(each.frames for each in window.native_stacks))
    return all(0 <= index < len(window.frames) for stack in stacks for index in stack)


def read_run(folder: RunFolder, within: Path | None = None) -> Run:
    """`within` is the only folder from which a file that the run names may be read."""
    try:
        run = RunReader(folder).read()
        last_write = max(map(os.path.getmtime, folder.journals()), default=folder.manifest.started_unix_s)
    except OSError as error:
        raise cannot_read(error.filename, error) from None
    with contextlib.suppress(OSError):  # late in a run, only the probes' heartbeats come every second
        last_write = max([last_write, *(each.last_heartbeat_unix_s() for each in CrashFiles.all_in(folder.scratch))])
    silent_s = time.time() - last_write
    is_abandoned = silent_s > (_SILENT_WITHOUT_OWNER_S if is_gone(folder.manifest.owner) else _ABANDONED_AFTER_S)
    if run.ending is None and (is_abandoned or not folder.scratch.exists()):
        run.ending = records.Ending(run.duration_s, "gone" if run.manifest.watched_pid else "lost")
    if run.ending and is_abandoned:
        # The monitor died too, before it could take these in.
        found = (crash_files.crash_dump(True, within) for crash_files in CrashFiles.all_in(folder.scratch))
        run.crash_dumps |= {dump.pid: dump for dump in found if dump}
    if folder.is_cut:
        run.notes.append(records.Note(0, "manifest_cut"))
    return run
