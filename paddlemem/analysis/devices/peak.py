"""A traced step, op by op, and what its peak is made of."""

from collections import Counter
from collections.abc import Sequence

from paddlemem.analysis import thresholds
from paddlemem.analysis.devices.replay import Replay
from paddlemem.analysis.findings import USES, Band, OpRow, StepBands, StepPeak, Use


def windows_to_show(replays: Sequence[Replay]) -> list[Replay]:
    """Of one place's windows: the highest step, and before it whatever else went higher."""
    steps = [replay for replay in replays if replay.window.is_whole and not replay.window.is_evaluation]
    best = _best(steps or replays)
    other = _best([replay for replay in replays if replay not in steps] or [best])
    return [other, best] if other.peak_bytes * thresholds.LIKE_PEAK_SHARE > best.peak_bytes else [best]


def step_peak(replay: Replay, rank: int | None, highest_bytes: int | None) -> StepPeak:
    window = replay.window
    by_layer: Counter[tuple[str | None, Use]] = Counter()
    for block in replay.at_peak:
        by_layer[replay.layer(block), replay.use(block)] += window.blocks[block].size_bytes
    by_layer[None, "other"] += max(replay.peak_bytes - by_layer.total(), 0)
    parts = {use: sum(size for (_, its_use), size in by_layer.items() if its_use == use) for use in USES}
    peak_bytes = by_layer.total()
    return StepPeak(
        place=window.place,
        rank=rank,
        step=window.step,
        is_evaluation=window.is_evaluation,
        is_whole=window.is_whole,
        obstacle=window.obstacle,
        is_complete=window.start_bytes is not None,
        peak_bytes=peak_bytes,
        unused_bytes=None if window.reserved_bytes is None else max(window.reserved_bytes - peak_bytes, 0),
        higher_bytes=highest_bytes if (highest_bytes or 0) * thresholds.TRACED_PEAK_SHARE > peak_bytes else None,
        parts=parts,
        layers=tuple((layer, use, size) for (layer, use), size in by_layer.most_common() if size),
        ops=replay.once(_rows),
        peak_op=window.change_ops[replay.peak_at],
        bands=replay.once(_bands),
    )


def _best(replays: Sequence[Replay]) -> Replay:
    """Among those of like height, the tracer's, and then the latest."""
    least_bytes = thresholds.LIKE_PEAK_SHARE * max(replay.peak_bytes for replay in replays)
    return max(replays, key=lambda r: (r.peak_bytes >= least_bytes, r.window.obstacle is None, r.window.start_s))


def _bands(replay: Replay) -> StepBands:
    window, bands = replay.window, [Band(replay.unnamed_bytes, -1, replay.end, "other", None, None)]
    for n, block in enumerate(window.blocks):
        born, died, use = replay.born[n], replay.died[n], replay.use(n)
        is_temporary = use == "other" and block.label is None and born >= 0 and died < replay.end
        op = window.change_ops[born] if 0 <= born < replay.end else None
        bands.append(Band(block.size_bytes, born, died, "temporary" if is_temporary else use, op, replay.layer(n)))
    return StepBands(tuple(band for band in bands if band.size_bytes), window.change_ops, replay.peak_at)


def _rows(replay: Replay) -> tuple[OpRow, ...]:
    window, count = replay.window, len(replay.window.ops)
    allocated, freed, at_peak = [0] * count, [0] * count, [0] * count
    highest: dict[int, int] = {}
    last: dict[int, int] = {}
    for op, change_bytes, level in zip(window.change_ops, replay.changes_bytes, replay.levels, strict=True):
        (allocated if change_bytes > 0 else freed)[op] += abs(change_bytes)
        highest[op], last[op] = max(highest.get(op, 0), level, level - change_bytes), level
    for block in replay.at_peak:
        if replay.born[block] >= 0:
            at_peak[window.change_ops[replay.born[block]]] += window.blocks[block].size_bytes
    spans_s = ((window.start_s + start / 1e6, window.start_s + end / 1e6) for start, end in window.op_spans_us)
    rows, level = [], replay.start_bytes
    for op, traced in enumerate(window.ops):
        line, layer = next(reversed(replay.stack(traced)), None), replay.layer_name(traced.layer)
        sizes = (allocated[op], freed[op], highest.get(op, level), at_peak[op])
        rows.append(OpRow(traced.name, traced.phase, layer, line, *sizes, next(spans_s, None)))
        level = last.get(op, level)
    return tuple(rows)
