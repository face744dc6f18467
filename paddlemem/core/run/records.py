"""What a run folder holds. Every `*_s` time counts from the start of the run, on one clock for all processes.

Tags and stored field names are part of the run format, and stay when a class or a field is renamed.
"""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Literal

from paddlemem.core.options import RecordedOptions
from paddlemem.core.run.codec import ReadUnknownAs, Record, StoredAs

FORMAT = 1

# A later release may add values to these. Such a value is read as it is, or as its `ReadUnknownAs` says.
Role = Annotated[Literal["main", "worker", "child"], ReadUnknownAs("child")]
StepSource = Literal["update", "request", "predict", "run", "batch"]
Phase = Literal["data", "forward", "backward", "optimizer", "program", "evaluation", "checkpoint"]
OpPhase = Literal["data", "forward", "backward", "optimizer"]
BlockLabel = Annotated[Literal["parameters", "gradients", "optimizer", "input"], ReadUnknownAs(None)]
LimitSource = Literal["option", "cgroup", "ram"]
# "lost": no end was recorded. A watched process is "gone" if its status is unknown, and "detached" if it goes on.
How = Annotated[
    Literal["finished", "exception", "interrupt", "exit", "signal", "lost", "gone", "detached"], ReadUnknownAs("lost")
]


@dataclass(frozen=True)
class Manifest(RecordedOptions):
    format: int
    name: str
    command: tuple[str, ...]
    started_unix_s: float
    started_monotonic_s: float
    directory: str
    versions: dict[str, str]
    limit_bytes: int | None
    lang: str
    _: KW_ONLY
    machine: str | None = None  # given where the run is one machine's part of a job
    owner: str | None = None  # tells on the same machine whether the process that started the run is still there
    notebook: str | None = None  # the path of the one that it was started from
    kernel: str | None = None  # Jupyter's id
    cell: str | None = None  # JupyterLab's id
    watched_pid: int | None = None  # given where the root was started without paddlemem
    attached_pids: tuple[int, ...] = ()  # those of its processes that a probe was then put into
    fit_bytes: int | None = None
    visualdl: str | None = None  # the folder that the monitor writes VisualDL's log under
    is_named: bool = False  # by the user, and not after the program


@dataclass(frozen=True)
class ProcessStarted(Record, tag="ProcessStarted"):
    at_s: float
    pid: int
    role: Role
    python: str
    worker_of: int | None = None  # the process whose DataLoader worker this is
    worker: int | None = None  # its number. A worker without one stands for all the workers of its loader


@dataclass(frozen=True)
class RankFound(Record, tag="RankFound"):
    at_s: float
    rank: int
    world_size: int


@dataclass(frozen=True)
class PaddleFound(Record, tag="PaddleFound"):
    at_s: float
    version: str


@dataclass(frozen=True)
class DeviceCounters:
    index: int
    allocated_bytes: int
    reserved_bytes: int
    highest_bytes: int | None = None  # the most that was seen allocated since the last reading


@dataclass(frozen=True)
class GpuChoice:
    """How CUDA numbers the GPUs for one process."""

    visible: str | None  # CUDA_VISIBLE_DEVICES
    is_bus_order: bool


@dataclass(frozen=True)
class DeviceFound(Record, tag="DeviceFound"):
    at_s: float
    index: int
    family: str  # "gpu", "xpu", or a custom device's type
    choice: GpuChoice
    cap_bytes: int | None = None  # from FLAGS_gpu_memory_limit_mb


@dataclass(frozen=True)
class Gpu:
    """A GPU as NVML knows it, or a MIG instance of one."""

    uuid: str
    index: int  # NVML's; an instance has its GPU's
    name: str
    total_bytes: int | None
    instance: tuple[int, ...] | None = None  # the ids of its GPU instance and compute instance, where known


@dataclass(frozen=True)
class GpusFound(Record, tag="CardsFound"):
    at_s: float
    gpus: Annotated[tuple[Gpu, ...], StoredAs("cards")]
    choice: GpuChoice  # as the run began


@dataclass(frozen=True)
class GpuProcess:
    pid: int  # the driver's, which in a container may be the host's
    name: str | None
    used_bytes: int | None
    is_ours: bool


@dataclass(frozen=True)
class GpuSample(Record, tag="CardSample"):
    """Holds until the GPU's next sample. Its figures are None when the GPU does not answer."""

    at_s: float
    uuid: str
    used_bytes: int | None
    free_bytes: int | None
    processes: Annotated[tuple[GpuProcess, ...] | None, StoredAs("tenants")]


@dataclass(frozen=True)
class Reading(Record, tag="Reading"):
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
    heap_free_bytes: int | None = None  # what malloc holds and has not given out
    address_space_bytes: int | None = None  # private and writable, whether or not it was ever touched


@dataclass(frozen=True)
class PredictorUse(Record, tag="PredictorUse"):
    """Running totals, since the first `Predictor.run` that was seen."""

    at_s: float
    count: int  # of different Predictors that have run
    buffer_bytes: int  # what Paddle's allocator rose by, and kept, at inputs that were the largest so far


@dataclass(frozen=True)
class ModelFound(Record, tag="ModelFound"):
    """A process that serves requests has a Predictor or a layer. A later record says that it was seen to run."""

    at_s: float
    has_run: bool


@dataclass(frozen=True)
class WorkTime(Record, tag="WorkTime"):
    """Whether a process that was started without paddlemem used the processor, in the span that ends at `at_s`."""

    at_s: float
    length_s: float
    has_worked: bool


@dataclass(frozen=True)
class PhaseSpan(Record, tag="PhaseSpan"):
    phase: Phase
    start_s: float
    end_s: float


@dataclass(frozen=True)
class PhaseTotal(Record, tag="PhaseTotal"):
    """Running totals; the last record of a phase replaces the earlier ones."""

    phase: Phase
    count: int
    duration_s: float


@dataclass(frozen=True)
class Cost(Record, tag="Cost"):
    """The time that paddlemem has taken from a process so far. The last record replaces the earlier ones."""

    at_s: float
    hooks_s: float
    threads_s: float
    pauses_s: float
    traced_s: float  # in which the user's code ran, more slowly, under memray

    @property
    def own_s(self) -> float:
        return self.hooks_s + self.threads_s + self.pauses_s


@dataclass(frozen=True)
class GroupMemory:
    """One process, or all the workers of the process `pid`."""

    role: Role
    pid: int
    count: int
    pss_bytes: int
    private_bytes: int
    carried_bytes: int  # private bytes of the members that were also in the previous sample
    anonymous_bytes: int | None = None  # with the pages that a forked member still shares
    unread: int = 0  # members that began after the last exact reading, so that the pages they copied are not counted


@dataclass(frozen=True)
class MachineSample(Record, tag="MachineSample"):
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
class NativeFrame:
    function: str  # empty if it has no symbol
    library: str  # the file's name, or empty
    is_installed: bool  # by a package manager, so it is not the user's own


@dataclass(frozen=True)
class NativeStack:
    """The native function that has most survivors below one Python stack."""

    frames: tuple[int, ...]  # that stack, as in `TracedStack`
    native_frames: tuple[NativeFrame, ...]  # outermost first, and ending at that function
    surviving_bytes: int


@dataclass(frozen=True)
class HeapWindow(Record, tag="HeapWindow"):
    """What was traced between two moments of one process."""

    pid: int
    start_s: float
    end_s: float
    frames: tuple[Frame, ...]
    stacks: tuple[TracedStack, ...]
    worker_of: int | None = None  # the process whose DataLoader worker this is
    sees_native: bool = True  # tracemalloc does not
    native_stacks: tuple[NativeStack, ...] = ()


@dataclass(frozen=True)
class TracedOp:
    name: str  # empty for what is allocated between ops
    phase: OpPhase
    layer: int | None
    stack: int | None
    is_on_weights: bool = False  # its inputs are parameters, or were made from those alone


@dataclass(frozen=True)
class Block:
    size_bytes: int
    is_older: bool  # than the window
    label: BlockLabel | None = None
    layer: int | None = None  # that a labelled block belongs to
    is_scratch: bool = False  # freed by the op that made it


@dataclass(frozen=True)
class OpWindow(Record, tag="OpWindow"):
    """What one step, or the start of an evaluation, did to the tensors in one place."""

    start_s: float
    end_s: float
    step: int
    place: str  # "cpu", or a device like "gpu:0"
    is_evaluation: bool
    is_whole: bool
    obstacle: str | None  # why the tracer was not used; the blocks are then made up from each op's net change
    batch: int | None
    start_bytes: int | None  # the allocator's counter; None where it cannot be trusted
    reserved_bytes: int | None  # at the end
    # What Paddle could reserve in all, where the device itself tells.
    capacity_bytes: Annotated[int | None, StoredAs("room_bytes")]
    layers: tuple[str, ...]
    frames: tuple[Frame, ...]
    stacks: tuple[tuple[int, ...], ...]  # of the user's frames, outermost first
    called_layers: tuple[int, ...]  # without the models themselves
    model_stack: int | None  # that of the first call of a model
    ops: tuple[TracedOp, ...]
    blocks: tuple[Block, ...]
    # In order of time. A block is allocated at its first mention, unless it is older, and freed at its next.
    change_ops: tuple[int, ...]
    change_blocks: tuple[int, ...]
    op_spans_us: tuple[tuple[int, int], ...] = ()  # each op's start and end, from the window's start
    model: str | None = None  # its variable, if just one was called. Most paths of layers leave that out
    optimizer: str | None = None  # its class, or the one of Paddle's that it derives from
    suite: str | None = None  # the package whose trainer is running
    trained_share: float = 1.0  # of the parameters' bytes
    has_other_inputs: bool = False  # a later call of a model had another first dimension than the batch
    computed_names: tuple[str, ...] = ()  # the parts of `layers` that the code does not spell


@dataclass(frozen=True)
class GraphUnused(Record, tag="GraphUnused"):
    """The evaluation whose window began at `start_s` built a graph, and no backward pass went through it."""

    start_s: float


@dataclass(frozen=True)
class HeapSnapshotTaken(Record, tag="CensusTaken"):
    at_s: float
    was_sampled: bool
    was_cut_short: bool
    is_collecting: bool = False  # the garbage collector is on


@dataclass(frozen=True)
class StoreSite:
    """A line that stores things in a holder."""

    frame: Frame
    feeds: tuple[int, ...]  # the lines of that file whose results it stores
    is_observed: bool = False  # it was running when the holder grew. Otherwise it is only likely, from the source
    library_frame: Frame | None = None  # the line that did the storing, where that is in a library below `frame`
    callers: tuple[Frame, ...] = ()  # the user's frames above `frame` at that moment, outermost first


@dataclass(frozen=True)
class Holder(Record, tag="Holder"):
    """A later record of the same number replaces it."""

    number: int  # within its process
    path: str
    function: str  # the one whose local the path starts at, or empty
    category: str  # the name of a `LeakKind`
    container: str
    content: str
    bound: int | None  # in items
    is_emptied: bool  # by the loop that fills it
    store_sites: Annotated[tuple[StoreSite, ...], StoredAs("keepers")]
    # Those of its path and classes that the code does not spell, as after `setattr`.
    computed_names: tuple[str, ...] = ()
    lifetime_s: float | None = None  # after which each of its items ends by itself


@dataclass(frozen=True)
class HolderSize(Record, tag="HolderSize"):
    """Holds from the heap snapshot at `at_s` until the holder's next size."""

    at_s: float
    number: int
    items: int
    bytes_by_place: dict[str, int]  # "host", "shm", or a device like "gpu:0"
    unsized: int  # a count that rises with the native memory behind it, such as that of tensors with a graph
    identity: int = 0  # changes when the path leads to another object


@dataclass(frozen=True)
class LargestHolders(Record, tag="LargestHolders"):
    """What holds most, whether or not it grows. The last record replaces the others."""

    at_s: float
    holders: tuple[tuple[Holder, HolderSize], ...]


@dataclass(frozen=True)
class Reclaimable(Record, tag="Reclaimable"):
    """Memory that no Python object holds, and that a known remedy would return."""

    at_s: float
    cause: str  # render/words/savings.py has a sentence for each
    size_bytes: int
    count: int = 0  # of arenas, kernels or Predictors


@dataclass(frozen=True)
class GraphsSized(Record, tag="GraphsSized"):
    """The RAM that a copy of the process freed by letting go of the autograd graphs behind a holder's tensors."""

    at_s: float  # that of the heap snapshot
    number: int
    size_bytes: int  # beyond what `HolderSize` counts


@dataclass(frozen=True)
class TypeGrowth:
    name: str
    count: int
    size_bytes: int


@dataclass(frozen=True)
class TypesGrew(Record, tag="TypesGrew"):
    """How the objects of each type changed between two moments, largest first. The last record replaces the others."""

    start_s: float
    end_s: float
    types: tuple[TypeGrowth, ...]


@dataclass(frozen=True)
class CellMark(Record, tag="CellMark"):
    at_s: float
    label: str
    identity: str = ""  # the same each time that a cell is run
    digest: str = ""  # of its text


@dataclass(frozen=True)
class CellEnded(Record, tag="CellEnded"):
    at_s: float
    bytes_by_place: dict[str, int]  # in use, as `HolderSize` names places; a device is ":0"


@dataclass(frozen=True)
class Note(Record, tag="Note"):
    """Something that paddlemem could not measure. render/words/notes.py has the sentence for each `reason`."""

    at_s: float
    reason: str
    detail: str = ""


@dataclass(frozen=True)
class ThreadStack:
    name: str
    ident: int
    frames: tuple[Frame, ...]  # outermost first
    has_failed: bool = False


@dataclass(frozen=True)
class Failure(Record, tag="Failure"):
    """An exception that ended a program or a cell, or that a dataset raised."""

    at_s: float
    pid: int
    exception: str
    message: str
    frames: tuple[Frame, ...]
    in_loader: bool
    samples: tuple[int, ...]
    transform: str | None
    worker_of: int | None = None
    computed_names: tuple[str, ...] = ()  # its class's, if the code does not spell that


@dataclass(frozen=True)
class CrashDump(Record, tag="LastWords"):
    """Written only when a run fails or hangs."""

    at_s: float  # of the process's last sign of life
    pid: int
    steps: int
    is_evaluating: bool
    has_vanished: bool  # it is gone, and did not stop its probe
    output: str  # the end of descriptors 1 and 2
    fault: str  # faulthandler's first line
    threads: tuple[ThreadStack, ...]  # at the fault, or else at `at_s`
    lacks_fault_stacks: bool = False  # faulthandler itself failed while it wrote them


@dataclass(frozen=True)
class ProcessEnded(Record, tag="ProcessEnded"):
    """Only a failure is written, and only if its status could be read."""

    at_s: float
    pid: int
    worker_of: int | None
    code: int  # minus the signal's number
    samples: tuple[int, ...]  # the batch that a worker had last begun


@dataclass(frozen=True)
class OomKills(Record, tag="OomKills"):
    """The kernel's count, at the start and whenever it changes."""

    at_s: float
    count: int


@dataclass(frozen=True)
class Hang(Record, tag="Hang"):
    at_s: float
    pid: int
    is_over: bool


@dataclass(frozen=True)
class Orphan:
    pid: int
    started_unix_s: float


@dataclass(frozen=True)
class Leftovers(Record, tag="Leftovers"):
    at_s: float
    orphans: tuple[Orphan, ...]
    shm_files: tuple[str, ...]
    shm_bytes: int


@dataclass(frozen=True)
class Ending(Record, tag="Ending"):
    at_s: float
    how: How
    detail: str = ""  # the exception's type, the exit code or the signal's name
