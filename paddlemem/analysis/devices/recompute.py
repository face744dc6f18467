"""Which layers are worth recomputing, from playing the step back without what they keep for the backward pass."""

from collections import Counter, defaultdict

from paddlemem.analysis import thresholds
from paddlemem.analysis.devices.replay import Replay
from paddlemem.analysis.findings import RecomputeAdvice

_DEEPEST = 6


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
    kept = _kept_inside(replay, [segment if segment in composite else None for segment in segment_of_op])
    sizes = Counter({segment: sum(window.blocks[n].size_bytes for n in blocks) for segment, blocks in kept.items()})
    least_bytes = thresholds.RECOMPUTED_LAYER_SHARE * max(sizes.values(), default=0)
    chosen = {n: segment for segment, blocks in kept.items() if sizes[segment] >= least_bytes for n in blocks}
    dropped: Counter[str | None] = Counter()
    dropped_bytes = peak_bytes = 0
    for moment, (op, block) in enumerate(zip(window.change_ops, window.change_blocks, strict=True)):
        if block in chosen:
            dropped[chosen[block]] += replay.changes_bytes[moment]
            dropped_bytes += replay.changes_bytes[moment]
        # The layer whose backward pass is running has all its activations back.
        is_back = window.ops[op].phase == "backward"
        peak_bytes = max(peak_bytes, replay.levels[moment] - dropped_bytes + is_back * dropped[segment_of_op[op]])
    layers = tuple((segment, sizes[segment]) for segment in dict.fromkeys(chosen.values()))
    return RecomputeAdvice(window.place, layers, replay.peak_bytes - peak_bytes, replay.peak_bytes) if layers else None


def _kept_inside(replay: Replay, segment_of_op: list[str | None]) -> dict[str, list[int]]:
    """What each layer made that lasts into the backward pass, less its output, which is taken to be the last."""
    window, kept = replay.window, defaultdict[str, list[int]](list)
    phases = (window.ops[op].phase for op in window.change_ops)
    backward_at = next((moment for moment, phase in enumerate(phases) if phase == "backward"), replay.end)
    outputs: dict[str, int] = {}
    for n, born in enumerate(replay.born):
        is_activation = 0 <= born < backward_at and replay.use(n) == "activations"
        if is_activation and (segment := segment_of_op[window.change_ops[born]]):
            outputs[segment] = n
            if backward_at <= replay.died[n] < replay.end:
                kept[segment].append(n)
    return {segment: [n for n in blocks if n != outputs[segment]] for segment, blocks in kept.items()}
