"""A traced step's peak after one change: its blocks are resized or freed earlier, and it is played again."""

import itertools
from collections.abc import Callable, Sequence

from paddlemem.analysis.devices.batch import blocks_that_scale
from paddlemem.analysis.devices.replay import Replay

# Tensors of each parameter's size that an optimizer keeps, for a step that ended before it had made them.
_STATES = {"SGD": 0, "Momentum": 1, "Adagrad": 1, "RMSProp": 3}
_USUAL_STATES = 2
# AMP runs the first in half precision and the second in full. Others follow their inputs.
_IN_HALF = ("conv", "depthwise_conv", "matmul", "linear", "einsum", "bmm", "flash_attn")
_IN_FULL = (
    "softmax",
    "cross_entropy",
    "exp",
    "log",
    "mean",
    "sum",
    "square",
    "pow",
    "norm",
    "sigmoid_cross",
    "embedding",
)


def labelled_bytes(replay: Replay, label: str) -> int:
    """The most at one time, since a step may replace a gradient with another."""
    sizes = [block.size_bytes * (block.label == label) for block in replay.window.blocks]
    return _highest(sizes, replay.born, replay.died, replay.end)


def gradient_bytes(replay: Replay) -> int:
    """The size of the trained parameters, where the gradients do not last or were not reached."""
    trained_bytes = round(replay.window.trained_share * labelled_bytes(replay, "parameters"))
    return min(labelled_bytes(replay, "gradients"), trained_bytes) or trained_bytes


def state_bytes(replay: Replay) -> int:
    window = replay.window
    if (found := labelled_bytes(replay, "optimizer")) or window.is_whole or not window.optimizer:
        return found
    return _STATES.get(window.optimizer, _USUAL_STATES) * gradient_bytes(replay)


def as_it_is(replay: Replay) -> int:
    return _peak(replay, lambda _, size_bytes: size_bytes)


def with_batch(replay: Replay, share: float) -> int:
    scaling = replay.once(blocks_that_scale)
    return _peak(replay, lambda n, size_bytes: size_bytes * share if n in scaling else size_bytes)


def with_state(replay: Replay, share: float) -> int:
    blocks = replay.window.blocks
    return _peak(replay, lambda n, size_bytes: size_bytes * share if blocks[n].label == "optimizer" else size_bytes)


def uses_amp(replay: Replay) -> bool:
    names = [op.name for op in replay.window.ops if op.phase == "forward"]
    return names.count("cast") >= sum(name.startswith(_IN_HALF) for name in names)


def with_amp(replay: Replay, halves_weights: bool) -> int:
    """O1 adds a half-precision copy of the weights. O2 has only that, and the optimizer keeps the full one."""
    blocks, scaling = replay.window.blocks, replay.once(blocks_that_scale)

    def resized(n: int, size_bytes: int) -> float:
        if blocks[n].label == "parameters":
            return 1.5 * size_bytes
        if blocks[n].label == "gradients":
            return size_bytes / 2 if halves_weights else size_bytes
        maker = replay.maker(n)
        is_halved = maker and n in scaling and maker.phase != "data" and not maker.name.startswith(_IN_FULL)
        return size_bytes / 2 if is_halved else size_bytes

    return _peak(replay, resized)


def without_graph(replay: Replay) -> int:
    """Of an evaluation. An op's result lasts through the next op, or through the layer whose input it is."""
    window = replay.window
    made = [n for n in range(len(window.blocks)) if replay.use(n) == "activations" and replay.born[n] >= 0]
    last_births = {window.change_ops[replay.born[n]]: replay.born[n] for n in made}
    ops, ends = list(last_births), {}
    paths = [(replay.layer_name(window.ops[op].layer) or "").split(".") for op in ops]
    for index, (path, following) in enumerate(itertools.pairwise(paths)):
        shared = sum(path[:depth] == following[:depth] for depth in range(1, len(following) + 1))
        entered, last = following[: shared + 1], index + 1
        while entered != path[: len(entered)] and last + 1 < len(ops) and paths[last + 1][: len(entered)] == entered:
            last += 1
        ends[ops[index]] = last_births[ops[last]] + 1
    died = list(replay.died)
    for n in made:
        op = window.change_ops[replay.born[n]]
        # The counter cannot tell the release of an op's input from that of its result.
        is_result = replay.born[n] == last_births[op] and op in ends
        died[n] = ends[op] if is_result else min(died[n], ends.get(op, replay.end))
    return replay.unnamed_bytes + _highest([block.size_bytes for block in window.blocks], replay.born, died, replay.end)


def _peak(replay: Replay, resized: Callable[[int, int], float]) -> int:
    """Of a later step, which has from its start what the first one only leaves behind."""
    blocks = replay.window.blocks
    lasting = {"gradients", "optimizer"} - {block.label for block in blocks if block.is_older}
    born = [
        -1 if block.label in lasting and died == replay.end else born
        for block, born, died in zip(blocks, replay.born, replay.died, strict=True)
    ]
    sizes = [resized(n, block.size_bytes) for n, block in enumerate(blocks)]
    return replay.unnamed_bytes + _highest(sizes, born, replay.died, replay.end)


def _highest(sizes: Sequence[float], born: Sequence[int], died: Sequence[int], end: int) -> int:
    changes = [0.0] * (end + 2)
    for size_bytes, first, last in zip(sizes, born, died, strict=True):
        changes[first + 1] += size_bytes
        changes[last + 1] -= size_bytes
    return round(max(itertools.accumulate(changes)))
