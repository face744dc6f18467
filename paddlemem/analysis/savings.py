"""What a remedy would return, of the memory that is not in the user's variables."""

from collections import Counter
from collections.abc import Iterator, Sequence

from paddlemem.analysis.findings import Saving, Suspect
from paddlemem.analysis.leaks.pipeline import Judgement
from paddlemem.analysis.leaks.segments import serves_requests, steps_of
from paddlemem.core.floor import interpolate
from paddlemem.core.leak_kinds.compiled import RETRACE
from paddlemem.core.leak_kinds.predictors import BUFFERS, NEW_PREDICTORS
from paddlemem.core.run.reader import ProcessLog, Run
from paddlemem.core.run.records import Holder
from paddlemem.core.thresholds import ERROR_SHARE, MIN_SNAPSHOTS, NEGLIGIBLE_BYTES, USUAL_FREE_HEAP_BYTES

_FREE_HEAP = ("arenas", "fragmentation")
# Every process has some free heap, and every Predictor has weights.
_IN_ANY_PROCESS = (*_FREE_HEAP, "predictors")


def savings_of(run: Run, judgements: Sequence[Judgement]) -> tuple[Saving, ...]:
    """Largest first, each summed over the processes."""
    sizes, counts = Counter[str](), Counter[str]()
    for log in run.processes:
        its_own = [each for each in judgements if each.shapes.segment.log is log]
        resident_bytes = max((reading.resident_bytes or 0 for reading in log.readings), default=0)
        usual_bytes = max(USUAL_FREE_HEAP_BYTES, ERROR_SHARE * resident_bytes)
        for saving in (*_measured(log, its_own, log.pid in run.manifest.attached_pids), *_of_suspects(its_own)):
            if saving.size_bytes >= (usual_bytes if saving.cause in _IN_ANY_PROCESS else NEGLIGIBLE_BYTES):
                sizes[saving.cause] += saving.size_bytes
                counts[saving.cause] += saving.count
    return tuple(Saving(cause, size_bytes, counts[cause]) for cause, size_bytes in sizes.most_common())


def _measured(log: ProcessLog, judgements: Sequence[Judgement], is_attached: bool) -> Iterator[Saving]:
    # Between two steps of training the free heap is what the next one will use, unless it keeps growing.
    is_training = steps_of(log) and not serves_requests(log)
    is_fragmenting = any(each.growth and each.account.remainder_bytes("fragmentation") for each in judgements)
    for cause, found in log.reclaimable.items():
        if cause not in _FREE_HEAP or is_fragmenting:
            yield Saving(cause, found[-1].size_bytes, found[-1].count)
        elif not is_training:
            # Attaching holds requests up, and the burst that follows leaves free memory of its own.
            own = min(found[0], found[-1], key=lambda each: each.size_bytes) if is_attached else found[-1]
            yield Saving(cause, own.size_bytes, own.count)
    if log.predictor_uses:
        yield Saving(BUFFERS.name, log.predictor_uses[-1].buffer_bytes)


def _of_suspects(judgements: Sequence[Judgement]) -> Iterator[Saving]:
    for judgement, row in ((each, row) for each in judgements if each.growth for row in each.account.suspects):
        if row.holder and row.holder.category == NEW_PREDICTORS.name:
            yield Saving(NEW_PREDICTORS.name, row.amount.grown_bytes, row.items)
        elif row.holder and row.holder.category == RETRACE.name and row.memory == "host":
            yield Saving(RETRACE.name, round(row.items * _bytes_per_item(row, row.holder, judgement)), row.items)


def _bytes_per_item(row: Suspect, holder: Holder, judgement: Judgement) -> float:
    """So that the items from before the growth was seen count too."""
    account, segment = judgement.account, judgement.shapes.segment
    sizes = [
        size for size in segment.log.holder_sizes.get(holder.number, ()) if size.items and segment.covers(size.at_s)
    ]
    if len(sizes) < MIN_SNAPSHOTS or sizes[-1].items <= sizes[0].items:
        return row.amount.grown_bytes / max(row.items, 1)
    # Not from the series, which leaves out what is allocated while Paddle builds something.
    times_s, levels = zip(*((r.at_s, r.resident_bytes) for r in segment.readings if r.resident_bytes), strict=True)
    first, last = (interpolate(times_s, levels, size.at_s) for size in (sizes[0], sizes[-1]))
    # With its part of the overhead, which goes when it does.
    share = row.amount.grown_bytes / max(account.total.grown_bytes - account.remainder_bytes("overhead"), 1)
    return share * (last - first) / (sizes[-1].items - sizes[0].items)
