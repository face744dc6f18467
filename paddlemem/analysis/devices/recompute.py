"""Which layers are worth recomputing, from playing the step back without what they keep for the backward pass."""

import itertools
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from paddlemem.analysis import thresholds
from paddlemem.analysis.devices.replay import Replay
from paddlemem.analysis.findings import RecomputeAdvice

_DEEPEST = 6
# A normalisation makes its means and variances after its output.
_STATISTICS_BYTES = 2**14


class _Run(NamedTuple):
    """One call of a layer, in the forward pass."""

    layer: str
    input: int | None
    output: int
    dropped: list[int]  # what it keeps for the backward pass, which recomputing would not
    end: int
    backward_at: int
    highest_bytes: int  # of its own blocks


def recompute_advice(replay: Replay) -> RecomputeAdvice | None:
    """The layers of one depth, since those do not overlap. Of two like results, the one with fewer layers."""
    found = [advice for depth in range(1, _DEEPEST + 1) if (advice := _at_depth(replay, depth))]
    most_bytes = max((advice.saved_bytes for advice in found), default=0)
    if most_bytes < max(thresholds.WORTH_RECOMPUTING_SHARE * replay.peak_bytes, thresholds.ADVICE_BYTES):
        return None
    good = [advice for advice in found if advice.saved_bytes >= thresholds.LIKE_SAVING_SHARE * most_bytes]
    return min(good, key=lambda advice: len(advice.layers))


def _at_depth(replay: Replay, depth: int) -> RecomputeAdvice | None:
    window = replay.window
    segments = [
        ".".join(parts[:depth]) if len(parts) >= depth else None for parts in (p.split(".") for p in window.layers)
    ]
    segment_of_op = [None if op.layer is None else segments[op.layer] for op in window.ops]
    # A list of layers is never called, and a single layer has nothing inside it to drop.
    called = {window.layers[layer] for layer in window.called_layers}
    composite = {segment for segment, path in zip(segments, window.layers, strict=True) if segment != path} & called
    segment_at = [segment if (segment := segment_of_op[op]) in composite else None for op in window.change_ops]
    runs = _runs(replay, segment_at)
    sizes = Counter[str]()
    for run in runs:
        sizes[run.layer] += sum(window.blocks[n].size_bytes for n in run.dropped)
    least_bytes = max(thresholds.RECOMPUTED_LAYER_SHARE * max(sizes.values(), default=0), 1)
    if not (runs := [run for run in runs if sizes[run.layer] >= least_bytes]):
        return None
    layers = tuple((layer, sizes[layer]) for layer in dict.fromkeys(run.layer for run in runs))
    return RecomputeAdvice(window.place, layers, replay.peak_bytes - _peak_with(replay, runs), replay.peak_bytes)


def _peak_with(replay: Replay, runs: Sequence[_Run]) -> int:
    """Of the step's last batch. Each run's input stays with the graph, until the next pass replaces the loss."""
    blocks, changes, again = replay.window.blocks, [0] * (replay.end + 2), Counter[int]()

    def add(size_bytes: int, first: int, last: int) -> None:
        if first < last:
            changes[first] += size_bytes
            changes[last] -= size_bytes

    for run in runs:
        for n in run.dropped:
            add(-blocks[n].size_bytes, run.end, min(run.backward_at, replay.died[n]))
        # It runs forward once more, just before its backward pass, and makes a second output.
        add(blocks[run.output].size_bytes, run.backward_at, replay.died[run.output])
        again[run.backward_at - 1] = max(again[run.backward_at - 1], run.highest_bytes)
    for n in {run.input for run in runs if run.input is not None}:
        add(blocks[n].size_bytes, replay.died[n], replay.end)
        add(blocks[n].size_bytes, replay.batch_starts[-1], runs[-1].end)
    added = itertools.accumulate(changes)
    levels = [level + more + again[at] for at, (level, more) in enumerate(zip(replay.levels, added, strict=False))]
    return max(levels[replay.batch_starts[-1] :])


def _runs(replay: Replay, segment_at: Sequence[str | None]) -> list[_Run]:
    window = replay.window
    phases = [window.ops[op].phase for op in window.change_ops]
    start = replay.batch_starts[-1]
    backward_at = next((moment for moment in range(start, replay.end) if phases[moment] == "backward"), replay.end)
    backward_starts: dict[str | None, int] = {}
    for moment in range(backward_at, replay.end):
        if phases[moment] == "backward":
            backward_starts.setdefault(segment_at[moment], moment)
    runs, latest = [], None
    for segment, group in itertools.groupby(range(start, backward_at), segment_at.__getitem__):
        moments = list(group)
        made = [n for m in moments if replay.born[n := window.change_blocks[m]] == m and replay.use(n) == "activations"]
        # Its output is taken to be the last of the large things that outlive it.
        lasting = [n for n in made if replay.died[n] > moments[-1] and window.blocks[n].size_bytes > _STATISTICS_BYTES]
        if segment and lasting and segment in backward_starts:
            own = (replay.changes_bytes[m] for m in moments if replay.born[window.change_blocks[m]] >= moments[0])
            dropped = [n for n in made if backward_at <= replay.died[n] < replay.end and n != lasting[-1]]
            highest_bytes = max(itertools.accumulate(own))
            runs.append(
                _Run(segment, latest, lasting[-1], dropped, moments[-1], backward_starts[segment], highest_bytes)
            )
        latest = next(reversed(lasting), latest)
    return runs
