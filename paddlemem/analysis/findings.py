"""What the analysis hands to the views."""

from dataclasses import dataclass
from typing import Literal

from paddlemem.run.records import (
    CellMark,
    CensusTaken,
    Ending,
    Frame,
    Holder,
    LimitSource,
    Note,
    PhaseSpan,
    PhaseTotal,
    Role,
)

Verdict = Literal["leak", "growing", "stable", "inconclusive"]
GRAVITY: tuple[Verdict, ...] = ("leak", "growing", "inconclusive", "stable")
Memory = Literal["host", "device", "shm"]
RemainderKind = Literal["overhead", "fragmentation", "outside_heap", "untraced", "unexplained"]
LineKind = Literal["total", "main", "worker", "child", "heap", "tensors", "shm", "allocated", "reserved"]


@dataclass(frozen=True)
class Amount:
    grown_bytes: int
    bytes_per_s: float
    bytes_per_step: float | None

    def share(self, part: float) -> "Amount":
        per_step = None if self.bytes_per_step is None else self.bytes_per_step * part
        return Amount(round(self.grown_bytes * part), self.bytes_per_s * part, per_step)

    def __add__(self, other: "Amount") -> "Amount":
        ours, theirs = self.bytes_per_step, other.bytes_per_step
        per_step = None if ours is None or theirs is None else ours + theirs
        return Amount(self.grown_bytes + other.grown_bytes, self.bytes_per_s + other.bytes_per_s, per_step)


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
    kept_at: Frame | None = None
    was_searched: bool = False  # whether censuses would have found a holder
    ranks: tuple[int, ...] = ()
    rerun: Rerun | None = None  # set if it grows from one run of a cell to the next

    @property
    def to_come_bytes(self) -> int:
        """How much more a holder with a bound will take."""
        bound = self.holder.bound if self.holder else None
        return round(self.amount.grown_bytes * max(bound / self.items - 1, 0)) if bound and self.items else 0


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


@dataclass(frozen=True)
class Line:
    kind: LineKind
    pid: int | None  # given where several lines are of one kind
    times_s: tuple[float, ...]
    values_bytes: tuple[int, ...]
    rank: int | None = None


@dataclass(frozen=True)
class Panel:
    device: int | None
    lines: tuple[Line, ...]
    limit_bytes: int | None
    machine: str | None = None


@dataclass(frozen=True)
class Timeline:
    panels: tuple[Panel, ...]
    step_ticks: tuple[tuple[float, int], ...]
    spans: tuple[PhaseSpan, ...]
    cells: tuple[CellMark, ...]


@dataclass(frozen=True)
class FlameNode:
    parent: int | None
    frame: Frame | None  # None for the root, and under it for threads with no Python frames
    size_bytes: int


@dataclass(frozen=True)
class Findings:
    name: str
    command: tuple[str, ...]
    started_unix_s: float
    duration_s: float
    ending: Ending | None  # None while it runs
    versions: dict[str, str]
    verdict: Verdict
    reason: str  # a key of the message catalogue
    steps: int | None
    rise: Rise | None
    suspects: tuple[Suspect, ...]
    bounded: tuple[Suspect, ...]  # holders that grow towards a bound
    remainders: tuple[Remainder, ...]
    ranks: tuple[Rank, ...]
    censuses: tuple[CensusTaken, ...]  # the last of each process
    limit_bytes: int | None
    limit_source: LimitSource | None
    peak_bytes: int | None
    peak_lines: tuple[tuple[Frame, int], ...]
    phases: tuple[PhaseTotal, ...]
    timeline: Timeline
    survivors_flame: tuple[FlameNode, ...]
    peak_flame: tuple[FlameNode, ...]
    notes: tuple[Note, ...]
