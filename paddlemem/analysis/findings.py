"""What the analysis hands to the views."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from paddlemem.core.run.records import (
    CellMark,
    Cost,
    Ending,
    Frame,
    Gpu,
    GpuProcess,
    HeapSnapshotTaken,
    Holder,
    HolderSize,
    Leftovers,
    LimitSource,
    NativeFrame,
    Note,
    OpPhase,
    PhaseSpan,
    PhaseTotal,
    Role,
    StepSource,
    StoreSite,
    ThreadStack,
    TypesGrew,
)
from paddlemem.core.thresholds import CLEAR_RATIO, NEGLIGIBLE_BYTES, SUSPECT_SHARE
from paddlemem.crashlog.diagnosis import Diagnosis

Verdict = Literal["leak", "growing", "stable", "inconclusive"]
SEVERITY: tuple[Verdict, ...] = ("leak", "growing", "inconclusive", "stable")
Memory = Literal["host", "device", "shm"]
RemainderKind = Literal["overhead", "fragmentation", "outside_heap", "untraced", "unexplained", "filling", "jump"]
LineKind = Literal[
    "total", "main", "worker", "child", "heap", "tensors", "shm",
    "allocated", "highest", "reserved", "card", "run", "others", "rest",
    "before", "after",
]  # fmt: skip
# The line that stands for each memory, in order of preference.
LINES_OF: dict[Memory, tuple[LineKind, ...]] = {
    "host": ("total", "main", "child"),
    "device": ("allocated", "run"),
    "shm": ("shm",),
}
# Without a web framework to count them, each `Predictor.run` stands for a request.
REQUEST_SOURCES: tuple[StepSource, ...] = ("request", "predict")
Use = Literal["parameters", "gradients", "optimizer", "activations", "other"]
USES: tuple[Use, ...] = ("parameters", "gradients", "optimizer", "activations", "other")


@dataclass(frozen=True)
class Amount:
    grown_bytes: int
    bytes_per_s: float
    bytes_per_step: float | None
    is_by_request: bool = False  # its steps are a service's requests

    def share(self, part: float) -> "Amount":
        per_step = None if self.bytes_per_step is None else self.bytes_per_step * part
        return Amount(round(self.grown_bytes * part), self.bytes_per_s * part, per_step, self.is_by_request)

    def at_once(self, size_bytes: float) -> "Amount":
        """On the same axis, with no rate."""
        return Amount(round(size_bytes), 0.0, None if self.bytes_per_step is None else 0.0, self.is_by_request)

    def __add__(self, other: "Amount") -> "Amount":
        ours, theirs = self.bytes_per_step, other.bytes_per_step
        per_step = None if ours is None or theirs is None else ours + theirs
        per_s, is_by_request = self.bytes_per_s + other.bytes_per_s, self.is_by_request and other.is_by_request
        return Amount(self.grown_bytes + other.grown_bytes, per_s, per_step, is_by_request)


@dataclass(frozen=True)
class Needs:
    """How much more would settle a verdict."""

    seconds: float | None = None
    steps: int | None = None
    epochs: int | None = None
    runs: int | None = None  # of a cell


@dataclass(frozen=True)
class Rerun:
    cell: str  # as it was last run
    count: int


@dataclass(frozen=True)
class Suspect:
    memory: Memory
    process: Role
    amount: Amount
    phase: str | None
    allocated_at: Frame | None = None
    stack: tuple[Frame, ...] | None = None  # None if not traced; empty if the thread has no Python frames
    holder: Holder | None = None
    items: int = 0
    store_site: StoreSite | None = None
    was_searched: bool = False  # whether heap snapshots would have found a holder
    ranks: tuple[int, ...] = ()
    rerun: Rerun | None = None  # set if it grows from one run of a cell to the next
    counted_at_step: int | None = None  # given unless `items` is from the end
    is_estimate: bool = False  # its amount is an equal part of what several holders keep
    held_bytes: int | None = None  # all that the holder had at its last heap snapshot, where that could be sized
    native_frames: tuple[NativeFrame, ...] = ()  # below `stack`, outermost first; only where no variable holds it
    pids: tuple[int, ...] = ()  # given where it is in some of the several processes that were attached to
    traced_share: float = 0.0  # how much of its rate the lines that were traced for it account for

    @property
    def kept_at(self) -> Frame | None:
        return self.store_site.frame if self.store_site else None

    @property
    def to_come_bytes(self) -> int:
        """How much more a holder with a bound will take."""
        bound = self.holder.bound if self.holder else None
        return round(self.amount.grown_bytes * max(bound / self.items - 1, 0)) if bound and self.items else 0


@dataclass(frozen=True)
class Saving:
    """Memory that no variable of the user's holds, and that a remedy would return."""

    cause: str  # render/words/savings.py has a sentence for each
    size_bytes: int
    count: int = 0


@dataclass(frozen=True)
class LargeHolder:
    """One of the largest holders, whether or not it grows."""

    holder: Holder
    size: HolderSize
    pid: int | None  # given where several processes were attached to


@dataclass(frozen=True)
class Rank:
    rank: int
    machine: str | None
    verdict: Verdict
    steps: int
    peak_bytes: int | None  # with its workers
    grown_bytes: int
    differs: str | None = None  # in "growth" or in "peak"


@dataclass(frozen=True)
class Remainder:
    """Growth that no suspect accounts for."""

    kind: RemainderKind
    process: Role
    amount: Amount
    memory: Memory = "host"


def without_bounded(amount: Amount, bounded: Iterable[Suspect], remainders: Iterable[Remainder]) -> Amount:
    """The part of a growth that has no end."""
    ending = [*(row.amount for row in bounded), *(each.amount for each in remainders if each.kind == "filling")]
    return sum((part.share(-1) for part in ending), amount)


@dataclass(frozen=True)
class Forecast:
    """Counted from the last reading."""

    earliest_s: float
    latest_s: float
    earliest_step: int | None
    latest_step: int | None


@dataclass(frozen=True)
class Rise:
    """The growth that the verdict is about."""

    memory: Memory
    amount: Amount
    phase: str | None
    forecast: Forecast | None
    capacity_bytes: int | None = None  # a device's, which the forecast is against
    from_step: int = 0


@dataclass(frozen=True)
class Line:
    kind: LineKind
    pid: int | None  # given where several lines are of one kind
    times_s: tuple[float, ...]
    values_bytes: tuple[int, ...]
    rank: int | None = None


@dataclass(frozen=True)
class Panel:
    device: str | None
    lines: tuple[Line, ...]
    limit_bytes: int | None
    machine: str | None = None

    def largest(self, *kinds: LineKind) -> Line | None:
        """Of the first of these kinds that it has."""
        lines = (line for line in self.lines if line.kind in kinds)
        return min(lines, key=lambda line: (kinds.index(line.kind), -max(line.values_bytes)), default=None)


@dataclass(frozen=True)
class Timeline:
    panels: tuple[Panel, ...]
    duration_s: float
    step_ticks: tuple[tuple[float, int], ...] = ()
    spans: tuple[PhaseSpan, ...] = ()
    cells: tuple[CellMark, ...] = ()
    step_ends: tuple[tuple[float, int], ...] = ()  # enough of them to tell the step at any time
    is_by_step: bool = False  # its times are step numbers, as in an overlay of two runs
    is_by_request: bool = False  # its steps are a service's requests


@dataclass(frozen=True)
class FlameNode:
    parent: int | None
    frame: Frame | None  # None for the root, and under it for threads with no Python frames
    size_bytes: int


@dataclass(frozen=True)
class DeviceUse:
    place: str
    gpu: Gpu | None
    is_guess: bool
    highest_bytes: int  # allocated
    capacity_bytes: int | None  # what Paddle could reserve in all
    used_bytes: int | None  # of the whole GPU at its fullest, of which the next three are the parts
    reserved_bytes: int
    context_bytes: int | None
    rest_bytes: int | None  # other processes, and the context where that is unknown
    other_processes: tuple[GpuProcess, ...] | None
    is_from_outside: bool = False  # the driver's figure for the run then stands in for allocated and reserved


@dataclass(frozen=True)
class GpuContention:
    """Others held most of a GPU as the run began."""

    gpu: Gpu
    held_bytes: int
    other_processes: tuple[GpuProcess, ...] | None
    freer: tuple[Gpu, int] | None  # another GPU, and what is free on it


@dataclass(frozen=True)
class OpRow:
    name: str
    phase: OpPhase
    layer: str | None
    line: Frame | None
    allocated_bytes: int
    freed_bytes: int  # by it, or before the next op
    level_bytes: int
    at_peak_bytes: int  # of what it allocated
    span_s: tuple[float, float] | None = None  # not in older run folders

    @property
    def kept_bytes(self) -> int:
        return self.allocated_bytes - self.freed_bytes


class Band(NamedTuple):
    """One block's life. Moments count the step's allocations and frees; one that is older is born at -1."""

    size_bytes: int
    born: int
    died: int
    kind: str  # a `Use`, or "temporary"
    op: int | None  # that made it
    layer: str | None


@dataclass(frozen=True)
class StepBands:
    bands: tuple[Band, ...]  # with one for all that is older and was not found
    op_at: tuple[int, ...]  # for each moment
    peak_at: int


@dataclass(frozen=True)
class StepPeak:
    place: str
    rank: int | None
    step: int
    is_evaluation: bool
    is_whole: bool
    obstacle: str | None
    is_complete: bool  # False where the counter cannot say what else there is
    peak_bytes: int  # the sum of the parts
    unused_bytes: int | None  # reserved besides
    higher_bytes: int | None  # a level well above this peak that was reached at another time
    parts: dict[Use, int]
    layers: tuple[tuple[str | None, Use, int], ...]
    ops: tuple[OpRow, ...]
    peak_op: int
    bands: StepBands


@dataclass(frozen=True)
class BatchAdvice:
    place: str
    batch: int
    largest: int
    capacity_bytes: int


@dataclass(frozen=True)
class RecomputeAdvice:
    place: str
    layers: tuple[tuple[str, int], ...]  # with what each keeps inside it
    saved_bytes: int
    peak_bytes: int


@dataclass(frozen=True)
class NoGradAdvice:
    place: str
    kept_bytes: int
    line: Frame | None


ChangeKind = Literal["batch", "amp_o1", "amp_o2", "recompute", "no_grad", "optimizer", "workers"]


@dataclass(frozen=True)
class Change:
    """One thing to change, with the peak that it is estimated to give."""

    kind: ChangeKind
    place: str  # "host" where the peak is that of all RAM
    before_bytes: int
    peak_bytes: int | None  # unknown after a step that did not finish
    fits: bool | None = None  # None if that is too close to say, or there is nothing to fit in
    count: int = 0  # the new batch, or number of workers
    accumulation: int = 1
    names: tuple[str, ...] = ()  # of layers, or the new optimizer's
    line: Frame | None = None


@dataclass(frozen=True)
class Fit:
    """What would lower the peak of one place."""

    place: str
    changes: tuple[Change, ...]  # best first
    gaps: tuple[str, ...]  # why a figure is missing; render/words/fit.py has a sentence for each
    target_bytes: int | None  # the memory to fit in, as the user knows it
    fits: bool | None  # as it is
    fixed_bytes: int  # parameters, their gradients and optimizer state
    is_hopeless: bool  # those alone do not fit
    is_pressing: bool  # memory ran out, or the user asked
    suite: str | None
    model: str | None
    is_static: bool
    is_for_failure: bool = False  # the target is the memory that this run ran out of
    batch: int | None = None
    rest_bytes: int = 0  # for RAM, what the run takes besides tensors
    has_batch_norm: bool = False


Advice = BatchAdvice | RecomputeAdvice | NoGradAdvice


@dataclass(frozen=True)
class PostMortem:
    at_s: float
    diagnosis: Diagnosis
    rank: int | None
    threads: tuple[ThreadStack, ...]
    are_threads_exact: bool  # or else from a moment before
    is_step_exact: bool
    leftovers: Leftovers | None = None
    folder: str = ""


@dataclass(frozen=True)
class Findings:
    name: str
    command: tuple[str, ...]
    started_unix_s: float
    duration_s: float
    ending: Ending | None  # None while it runs
    versions: dict[str, str]
    verdict: Verdict
    reason: str  # render/words/verdict.py has a sentence for each
    steps: int | None
    rise: Rise | None
    suspects: tuple[Suspect, ...]
    bounded: tuple[Suspect, ...]  # holders that grow towards a bound
    remainders: tuple[Remainder, ...]
    ranks: tuple[Rank, ...]
    snapshots: tuple[HeapSnapshotTaken, ...]  # the last of each process
    limit_bytes: int | None
    limit_source: LimitSource | None
    peak_bytes: int | None
    peak_lines: tuple[tuple[Frame, int], ...]
    phases: tuple[PhaseTotal, ...]
    timeline: Timeline
    survivors_flame: tuple[FlameNode, ...]
    peak_flame: tuple[FlameNode, ...]
    notes: tuple[Note, ...]
    devices: tuple[DeviceUse, ...]
    contentions: tuple[GpuContention, ...]
    step_peaks: tuple[StepPeak, ...]
    advice: tuple[Advice, ...]
    post_mortem: PostMortem | None = None
    is_guarded: bool = False
    cost: Cost | None = None  # to the process that trains
    needs: Needs | None = None
    types: TypesGrew | None = None  # given where holders do not explain the growth
    step_source: StepSource | None = None
    is_attached: bool = False
    savings: tuple[Saving, ...] = ()
    largest: tuple[LargeHolder, ...] = ()
    fit: Fit | None = None
    added_bytes: int = 0  # how far the processes' own RAM rose above its first level
    is_named: bool = False  # by the user, and not after the program
    computed_names: frozenset[str] = (
        frozenset()
    )  # of attributes, classes and layers, where the code does not spell them

    @property
    def is_by_request(self) -> bool:
        return self.step_source in REQUEST_SOURCES

    @property
    def has_failed(self) -> bool:
        """Being stopped on purpose is no failure."""
        return self.post_mortem is not None and self.post_mortem.diagnosis.cause != "interrupted"

    @property
    def is_about_a_device(self) -> bool:
        """Then its chart comes first."""
        cause = self.post_mortem.diagnosis.cause if self.post_mortem else ""
        return cause.startswith("device") or (
            self.ending is not None and self.rise is not None and self.rise.memory == "device"
        )

    @property
    def has_run_out(self) -> bool:
        return self.post_mortem is not None and self.post_mortem.diagnosis.cause in ("device-oom", "host-oom")

    @property
    def died_of_its_peak(self) -> bool:
        """Memory ran out, and no growth led up to that."""
        had_climbed = self.post_mortem is not None and self.post_mortem.diagnosis.request == "victim"
        return self.has_run_out and not had_climbed and self.verdict != "leak"

    @property
    def was_cut_off(self) -> bool:
        """By anything but Ctrl-C. A kill or a time limit may have come before the leak or the peak."""
        if self.post_mortem is None:
            return False
        is_by_hand = (
            self.ending and self.ending.how == "interrupt"
        ) or self.post_mortem.diagnosis.facts.signal == "SIGINT"
        return self.has_failed or not is_by_hand

    @property
    def are_lines_known(self) -> bool:
        """All growth that a training process's memray windows could show has its holder and its allocating line."""
        rows = [row for row in self.suspects if row.memory == "host" and row.process != "worker"]
        unknown_bytes = sum(
            each.amount.grown_bytes
            for each in self.remainders
            if each.kind in ("unexplained", "untraced") and each.memory == "host"
        )
        is_all = unknown_bytes < max(SUSPECT_SHARE * sum(row.amount.grown_bytes for row in rows), NEGLIGIBLE_BYTES)
        # A holder that grows far faster than when it was traced may be fed by another line now.
        known = (row.holder and row.allocated_at and CLEAR_RATIO * row.traced_share >= 1 for row in rows)
        return bool(rows) and is_all and all(known) and not any(row.is_estimate for row in rows)

    def has_note(self, *reasons: str) -> bool:
        return any(note.reason in reasons for note in self.notes)
