"""Plays an op window back: the level after each change, and each block's life and use."""

import itertools
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar, cast

from paddlemem.analysis.findings import Use
from paddlemem.core.run.records import Frame, OpPhase, OpWindow, TracedOp

T = TypeVar("T")

_USE_BY_PHASE: dict[OpPhase, Use] = {"forward": "activations", "backward": "gradients"}


class Replay:
    """Moments are numbers of changes. An older block is born at -1, and one that is never freed dies at `end`."""

    def __init__(self, window: OpWindow) -> None:
        self.window = window
        self.end = len(window.change_blocks)
        self.born = [-1 if block.is_older else self.end for block in window.blocks]
        self.died = [self.end] * len(window.blocks)
        self.changes_bytes = []
        for moment, number in enumerate(window.change_blocks):
            is_birth = self.born[number] == self.end
            (self.born if is_birth else self.died)[number] = moment
            self.changes_bytes.append(window.blocks[number].size_bytes * (1 if is_birth else -1))
        older_bytes = sum(block.size_bytes for block in window.blocks if block.is_older)
        self.unnamed_bytes = max((window.start_bytes or 0) - older_bytes, 0)
        # The counter's method sees one block freed as another is made, so its older blocks can exceed the counter.
        is_counted = window.obstacle is not None and window.start_bytes is not None
        self.start_bytes = window.start_bytes or 0 if is_counted else older_bytes + self.unnamed_bytes
        self.levels = list(itertools.accumulate(self.changes_bytes, initial=self.start_bytes))[1:]
        self.peak_at = max(range(self.end), key=self.levels.__getitem__)
        self.peak_bytes = self.levels[self.peak_at]
        self._derived: dict[object, Any] = {}

    def once(self, derive: Callable[["Replay"], T]) -> T:
        if derive not in self._derived:
            self._derived[derive] = derive(self)
        return cast(T, self._derived[derive])

    @cached_property
    def at_peak(self) -> list[int]:
        return [n for n, born in enumerate(self.born) if born <= self.peak_at < self.died[n]]

    @cached_property
    def batch_starts(self) -> list[int]:
        """Of each batch whose gradients the step adds up. Passes that differ, as in a GAN, are of one batch."""
        ops = [(moment, self.window.ops[op]) for moment, op in enumerate(self.window.change_ops)]
        named = (each for each in ops if each[1].name and each[1].phase in ("forward", "backward"))
        passes = [(phase, list(group)) for phase, group in itertools.groupby(named, lambda each: each[1].phase)]
        forward = [group for phase, group in passes if phase == "forward"]
        names = {tuple(op.name for _, op in group if op.layer is not None) for group in forward}
        is_alike = len({tuple(name for name, _ in itertools.groupby(each)) for each in names}) == 1
        return [0, *(group[0][0] for group in forward[1:] if is_alike and len(passes) == 2 * len(forward))]

    def maker(self, block: int) -> TracedOp | None:
        born = self.born[block]
        return self.window.ops[self.window.change_ops[born]] if 0 <= born < self.end else None

    def use(self, block: int) -> Use:
        window, maker = self.window, self.maker(block)
        if label := window.blocks[block].label:
            return "other" if label == "input" else label
        died = self.died[block]
        if maker is None or window.blocks[block].is_scratch:
            return "other"
        if maker.phase == "optimizer" and died == self.end and window.obstacle:
            return "optimizer"
        return _USE_BY_PHASE.get(maker.phase, "other")

    def layer(self, block: int) -> str | None:
        maker, labelled = self.maker(block), self.window.blocks[block].layer
        return self.layer_name(labelled if labelled is not None or maker is None else maker.layer)

    def layer_name(self, layer: int | None) -> str | None:
        return None if layer is None else self.window.layers[layer]

    def stack(self, op: TracedOp | None) -> tuple[Frame, ...]:
        numbers = self.window.stacks[op.stack] if op and op.stack is not None else ()
        return tuple(self.window.frames[number] for number in numbers)


class Replays:
    """Those of one run. The live view keeps them, since a large model's take longer than all the rest."""

    def __init__(self) -> None:
        self._known: dict[tuple[int, float, str], Replay] = {}

    def of(self, pid: int, window: OpWindow) -> Replay:
        key = (pid, window.start_s, window.place)
        if key not in self._known:
            self._known[key] = Replay(window)
        return self._known[key]
