"""What a run folder holds. Every `*_s` time counts from the start of the run, on one clock for all processes."""

from dataclasses import dataclass
from typing import Literal

FORMAT = 1

Role = Literal["main", "worker", "child"]
StepSource = Literal["update", "run", "batch"]
Phase = Literal["data", "forward", "backward", "optimizer", "program", "evaluation", "checkpoint"]
LimitSource = Literal["option", "cgroup", "ram"]


@dataclass(frozen=True)
class Manifest:
    format: int
    name: str
    command: tuple[str, ...]
    started_unix_s: float
    started_monotonic_s: float
    directory: str
    versions: dict[str, str]
    limit_bytes: int | None
    lang: str
    lines: bool
    share: bool


@dataclass(frozen=True)
class ProcessStarted:
    at_s: float
    pid: int
    role: Role
    python: str


@dataclass(frozen=True)
class PaddleFound:
    at_s: float
    version: str


@dataclass(frozen=True)
class DeviceCounters:
    index: int
    allocated_bytes: int
    reserved_bytes: int


@dataclass(frozen=True)
class Reading:
    """A process's own view of its memory: the lowest values over one or more steps, or one look between steps."""

    at_s: float
    busy_s: float  # time so far, less imports, model building, idling between cells and paddlemem's pauses
    at_step: bool
    steps: int
    step_source: StepSource | None
    epochs: int
    model_calls: int  # a lower bound, from looking at the stack
    resident_bytes: int | None  # anonymous pages only, so that mapped files do not read as growth
    heap_bytes: int | None
    tensor_bytes: int | None
    devices: tuple[DeviceCounters, ...]
    breaks: int = 0  # changes whenever busy time has stood still


@dataclass(frozen=True)
class PhaseSpan:
    phase: Phase
    start_s: float
    end_s: float


@dataclass(frozen=True)
class PhaseTotal:
    """Running totals; the last record of a phase replaces the earlier ones."""

    phase: Phase
    count: int
    duration_s: float
    peak_resident_bytes: int | None


@dataclass(frozen=True)
class GroupMemory:
    """One process, or all the workers of the process `pid`."""

    role: Role
    pid: int
    count: int
    pss_bytes: int
    private_bytes: int
    carried_bytes: int  # private bytes of the members that were also in the previous sample


@dataclass(frozen=True)
class MachineSample:
    at_s: float
    groups: tuple[GroupMemory, ...]
    shm_bytes: int | None
    limit_bytes: int
    limit_source: LimitSource
    available_bytes: int


@dataclass(frozen=True)
class Frame:
    function: str
    file: str
    line: int
    source: str | None
    is_user_code: bool


@dataclass(frozen=True)
class TracedStack:
    frames: tuple[int, ...]  # indexes into the window's frames, outermost first; empty for native threads
    surviving_bytes: tuple[int, ...]  # alive at the window's end, by the equal slice of time they were allocated in
    peak_bytes: int
    is_mapped: bool = False  # from mmap, not from the heap


@dataclass(frozen=True)
class HeapWindow:
    """What memray saw between two moments of one process."""

    pid: int
    start_s: float
    end_s: float
    frames: tuple[Frame, ...]
    stacks: tuple[TracedStack, ...]
    worker_of: int | None = None  # the process whose DataLoader worker this is


@dataclass(frozen=True)
class CellMark:
    at_s: float
    label: str


@dataclass(frozen=True)
class Note:
    """Something that paddlemem could not measure. `reason` is a key of the message catalogue."""

    at_s: float
    reason: str
    detail: str = ""


@dataclass(frozen=True)
class Ending:
    at_s: float
    how: Literal["finished", "exception", "interrupt", "exit", "signal", "lost"]
    detail: str = ""  # the exception's type, the exit code or the signal's name


Record = (
    ProcessStarted
    | PaddleFound
    | Reading
    | PhaseSpan
    | PhaseTotal
    | MachineSample
    | HeapWindow
    | CellMark
    | Note
    | Ending
)
