"""The largest batch that should fit: the traced step, scaled, and played against a model of the allocator."""

import bisect
import functools
from collections import defaultdict
from dataclasses import dataclass

from paddlemem.analysis.devices.pool import Pool
from paddlemem.analysis.devices.replay import Replay

# The pool's pieces settle within a few steps.
_STEPS = 4
_PADDING_BYTES = 512
_MOST_AMBIGUOUS_SHARE = 0.1
# A weight may be cast to half its width or to twice it, as under AMP.
_WIDTH_RATIOS = (1, 0.5, 2)
_COPIES_WEIGHTS = ("cast", "transpose", "memcpy", "shadow_feed")


@dataclass(frozen=True)
class _Step:
    """Blocks go by number. Allocating a block again replaces it; `~number` frees it."""

    fixed_bytes: tuple[int, ...]
    bytes_per_sample: tuple[float, ...]
    before: tuple[int, ...]
    first: tuple[int, ...]  # also makes the gradients and optimizer state that stay
    later: tuple[int, ...]
    unnamed_bytes: int
    gives_back: bool


def largest_batch(replay: Replay, batch: int, capacity_bytes: int) -> int | None:
    scaling = replay.once(blocks_that_scale)
    return _largest(_step(replay, batch, scaling), capacity_bytes) if scaling else None


def blocks_that_scale(replay: Replay) -> set[int]:
    """None of them if too much may only seem to grow with the batch."""
    scaling, ambiguous = _scaling_blocks(replay)
    all_bytes, ambiguous_bytes = (
        sum(replay.window.blocks[n].size_bytes for n in blocks.intersection(replay.at_peak))
        for blocks in (scaling, ambiguous)
    )
    return set() if ambiguous_bytes > _MOST_AMBIGUOUS_SHARE * all_bytes else scaling


@functools.lru_cache(maxsize=16)
def _largest(step: _Step, capacity_bytes: int) -> int | None:
    if not any(step.bytes_per_sample):
        return None
    too_large = int(capacity_bytes / max(step.bytes_per_sample)) + 1
    return bisect.bisect(range(1, too_large), False, key=lambda batch: not _fits(step, batch, capacity_bytes))


def _fits(step: _Step, batch: int, capacity_bytes: int) -> bool:
    sizes = [fixed + int(batch * each) for fixed, each in zip(step.fixed_bytes, step.bytes_per_sample, strict=True)]
    pool, held = Pool(capacity_bytes - step.unnamed_bytes, step.gives_back), dict[int, tuple[int, int]]()
    for changes in (step.before, step.first, *[step.later] * (_STEPS - 1)):
        for change in changes:
            old = held.pop(max(change, ~change), None)
            if change >= 0:
                if (new := pool.allocate(sizes[change])) is None:
                    return False
                held[change] = new
            if old:
                pool.free(*old)
    return True


def _step(replay: Replay, batch: int, scaling: set[int]) -> _Step:
    blocks = replay.window.blocks
    # What the last step left and this one frees stands for what this one leaves.
    left: dict[int, list[int]] = defaultdict(list)
    for n, block in enumerate(blocks):
        if not block.is_older and replay.died[n] == replay.end:
            left[block.size_bytes].append(n)
    twins: dict[int, int] = {}
    changes: list[int] = []
    for moment, n in enumerate(replay.window.change_blocks):
        if blocks[n].is_older and left[blocks[n].size_bytes]:
            twin = twins[n] = left[blocks[n].size_bytes].pop(0)
            changes += [~twin] if replay.born[twin] > moment else []
        else:
            changes.append(n if replay.born[n] == moment else ~n)
    scaling = scaling - twins.keys()
    older = [n for n, block in enumerate(blocks) if block.is_older and n not in twins]
    late = [n for n in older if blocks[n].label in ("gradients", "optimizer")]
    inputs = [n for n in older if blocks[n].label == "input"]
    return _Step(
        tuple(0 if n in scaling else block.size_bytes for n, block in enumerate(blocks)),
        tuple(block.size_bytes / batch if n in scaling else 0 for n, block in enumerate(blocks)),
        tuple(sorted(set(older) - set(late))),
        (*changes, *late),
        (*inputs, *changes),
        replay.unnamed_bytes,
        gives_back=replay.window.capacity_bytes is None,  # only a custom device tells its own capacity
    )


def _scaling_blocks(replay: Replay) -> tuple[set[int], set[int]]:
    """All that the passes make, but for work on weights and each op's one copy or gradient of each parameter.

    Also those of them that are just the size of one of their layer's parameters.
    """
    window = replay.window
    parameters: dict[int | None, set[float]] = defaultdict(set)
    for block in window.blocks:
        if block.label == "parameters":
            for layer in {block.layer, None}:
                parameters[layer].add(block.size_bytes)
    has_layers = len({op.layer for op in window.ops if op.phase == "forward"} - {None}) > 1
    ratios = _WIDTH_RATIOS if any(op.name == "cast" for op in window.ops) else (1,)
    taken: set[tuple[int, float]] = set()
    scaling, ambiguous = set(), set()
    for n, block in enumerate(window.blocks):
        maker, size_bytes = replay.maker(n), block.size_bytes
        if maker and (maker.phase == "backward" or maker.name.startswith(_COPIES_WEIGHTS)):
            op, its_own = window.change_ops[replay.born[n]], parameters[maker.layer if has_layers else None]
            like = [size_bytes / ratio for ratio in ratios]
            if weight := next((size for size in like if size in its_own and (op, size) not in taken), None):
                taken.add((op, weight))
                continue
        is_passing = maker.phase != "optimizer" and not maker.is_on_weights if maker else replay.died[n] < replay.end
        if block.label == "input" or (block.label is None and is_passing and size_bytes > _PADDING_BYTES):
            scaling.add(n)
            if maker and block.label is None and size_bytes in parameters[maker.layer if has_layers else None]:
                ambiguous.add(n)
    return scaling, ambiguous
