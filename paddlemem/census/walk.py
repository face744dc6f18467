"""Walks from roots to all that they reach, nearest first, on a budget. `contents` says what is in each object."""

import heapq
import itertools
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import FrameType
from typing import Any

from paddlemem.census.classes import ClassFacts, facts_of
from paddlemem.census.paddle_objects import Storage, Tensors
from paddlemem.census.tree import ANY, Node, Scope, Step
from paddlemem.run.code import UserCode

_DEEPEST = 14
_MOST_CHILDREN = 200
_MOST_ALIASES = 4
_MOST_VISITS_PER_NODE = 8000
_SMALLEST_SAMPLE = 4
# An object with this many references is shared among those that the sample stands for.
_SHARED_REFERENCES = 4
# Those of the waiting list, the loop's variable, `_visit`'s argument and `getrefcount`'s.
_WALKS_REFERENCES = 4
_SCALAR_BYTES = {id(type(None)): 0, id(bool): 0, id(int): 32, id(float): 32}
_GOLDEN_RATIO = 1.6180339887
# One group of roots may take this share of the time that is left, so that the next still gets a look.
_TIME_SHARE = 0.6
_SHORT_TEXT = 1024


@dataclass(frozen=True)
class Budget:
    objects: int  # for each call of `run`
    sample: int  # of the objects at one path
    seconds: float  # a last resort: counts alone make one census like the next


class Walk:
    def __init__(self, code: UserCode, budget: Budget, visit: Callable[["Walk", Node, Any, float], None]) -> None:
        self.code, self.budget, self._visit_contents = code, budget, visit
        self.nodes: list[Node] = []
        self.tensors = Tensors()
        self.thread_frames: dict[int, list[FrameType]] = {}
        self.was_sampled = self.was_cut_short = False
        self.group_size = 1
        self._by_step: dict[tuple[int, Step, str], Node] = {}
        self._queue: list[tuple[int, int, Node]] = []
        self._visiting: object = None
        self._holds = True
        self._order = itertools.count()
        self._facts: dict[int, ClassFacts] = {}
        self._storages: dict[tuple[str, int], tuple[Node, float]] = {}
        # Holding the objects keeps their ids from being used again.
        self._seen: dict[int, tuple[Any, Node | None]] = {}
        self._deadline = time.monotonic() + budget.seconds

    def let_go(self) -> None:
        for node in self.nodes:
            node.example, node.owner, node.waiting, node.aliases, node.scope = None, None, [], (), Scope()
        self._visiting = None
        for table in (self._seen, self._by_step, self._queue, self._facts, self.thread_frames, self.nodes):
            table.clear()

    def facts(self, value: object) -> ClassFacts:
        cls = type(value)
        if (facts := self._facts.get(id(cls))) is None:
            facts = self._facts[id(cls)] = facts_of(cls, self.tensors.cls)
        return facts

    def fence(self, value: object) -> bool:
        """Keeps the walk out of an object. Returns whether that is news."""
        is_new = id(value) not in self._seen
        self._seen.setdefault(id(value), (value, None))
        return is_new

    def root(self, step: Step, scope: Scope) -> Node:
        key = (0, step, scope.prefix + scope.function)
        if key not in self._by_step:
            self._by_step[key] = Node(None, step, scope)
            self.nodes.append(self._by_step[key])
        return self._by_step[key]

    def put(self, node: Node, value: object, weight: float = 1.0) -> None:
        if not node.waiting:
            heapq.heappush(self._queue, (node.distance, next(self._order), node))
        node.waiting.append((value, weight))

    def follow(self, node: Node, step: Step, value: object, weight: float) -> None:
        """Small things under a name count with their owner, since most attributes are such."""
        if (size := plain_size(value)) is not None:
            node.own["host"] += weight * size
        elif step.how == "inside" and self.facts(value).family == "array":
            # At once, and holding neither it nor its base: its thread may be about to resize it or close its buffer.
            owner, self._holds = self._visiting, False
            try:
                self.visit(self._child(node, step, weight), value, weight)
            finally:
                self._visiting, self._holds = owner, True
        else:
            self.put(self._child(node, step, weight), value, weight)

    def follow_sample(self, node: Node, sample: Sequence[object], count: int, weight: float) -> None:
        node.items += weight * count
        if sample:
            self.was_sampled |= len(sample) < count
            child, each = self._child(node, ANY, 0), weight * max(count / len(sample), 1)
            for value in sample:
                self.put(child, value, each)

    @property
    def sample_size(self) -> int:
        """For one container of the group that is being visited."""
        return max(self.budget.sample // self.group_size, _SMALLEST_SAMPLE)

    def count_storage(self, node: Node, storage: Storage, weight: float) -> bool:
        """A storage that is met twice is one storage, however many its first tensor stood for."""
        key = (storage.place, storage.address)
        if (first := self._storages.get(key)) is None:
            self._storages[key] = node, weight
            node.own[storage.place] += weight * storage.size_bytes
        elif first[1] > 1 and storage.visible_bytes < storage.size_bytes:
            first[0].own[storage.place] -= (first[1] - 1) * storage.size_bytes
            self._storages[key] = first[0], 1
        return first is None

    def visit(self, node: Node, value: object, weight: float) -> None:
        """Counts an object at a node, unless it has been counted."""
        if seen := self._seen.get(id(value)):
            _note_alias(seen[1], node)
            return
        held = self._visiting = value if self._holds else None
        self._seen[id(value)] = held, node
        # In a mixed container, numbers and keys are not what takes the room.
        if node.facts is None or (
            node.step is ANY and node.facts.family == "scalar" and self.facts(value).family != "scalar"
        ):
            node.facts, node.example = self.facts(value), held
        self._visit_contents(self, node, value, weight)

    def run(self, objects: int | None = None) -> None:
        left, now = objects or self.budget.objects, time.monotonic()
        deadline = now + _TIME_SHARE * (self._deadline - now)
        while self._queue:
            _, _, node = heapq.heappop(self._queue)
            group, node.waiting = node.waiting, []
            if left <= 0 or node.visited > _MOST_VISITS_PER_NODE or time.monotonic() > deadline:
                self.was_cut_short = True
                continue
            count = len(group)
            if node.scope.kind != "cycle":
                group = [group[index] for index in spread(count, 2 * self.budget.sample)]
            self.was_sampled |= len(group) < count
            scale = count / len(group)
            self.group_size = len(group)
            before = len(self.nodes)
            for value, weight in group:
                self._visit(node, value, weight * scale)
            node.visited += len(group)
            left -= len(group) + len(self.nodes) - before

    def _visit(self, node: Node, value: object, weight: float) -> None:
        if weight > 1 and (references := sys.getrefcount(value) - _WALKS_REFERENCES) >= _SHARED_REFERENCES:
            weight = max(weight / references, 1)
        self.visit(node, value, weight)

    def _child(self, node: Node, step: Step, weight: float) -> Node:
        if node.depth >= _DEEPEST or node.scope.kind == "cycle":
            node.items += weight * (node.depth >= _DEEPEST)
            return node
        if link := _earlier_link(node, step):
            link.items += weight
            return link
        if (id(node), step, "") not in self._by_step and node.children >= _MOST_CHILDREN:
            step = ANY
        if (child := self._by_step.get((id(node), step, ""))) is None:
            child = self._by_step[id(node), step, ""] = Node(node, step, node.scope)
            child.owner = self._visiting
            node.children += 1
            self.nodes.append(child)
        return child


def plain_size(value: object) -> int | None:
    """The size of a number, a short text or an empty container; None for anything else."""
    cls = type(value)
    if cls is str or cls is bytes:
        return len(value) + 48 if len(value) < _SHORT_TEXT else None  # type: ignore[arg-type]
    if cls is tuple or cls is list or cls is dict or cls is set:
        return None if value else 64
    return _SCALAR_BYTES.get(id(cls))


def spread(count: int, most: int) -> Sequence[int]:
    """Indexes of a sample: one from each equal part, at offsets that fall in step with no pattern in the items."""
    if count <= 2 * most:
        return range(count)
    return [int((part + (part + 1) ** 2 * _GOLDEN_RATIO % 1) * count / most) for part in range(most)]


def _earlier_link(node: Node, step: Step) -> Node | None:
    """`state.previous.previous` is one path, however long the chain."""
    earlier: Node | None = node
    for _ in range(3):
        if step.how not in ("attribute", "key") or earlier is None or earlier.parent is None:
            return None
        if earlier.step == step and earlier.parent.facts is node.facts:
            return earlier
        earlier = earlier.parent
    return None


def _note_alias(first: Node | None, second: Node) -> None:
    is_named = second.step.how in ("global", "local", "attribute", "inside")
    if first and is_named and len(first.aliases) < _MOST_ALIASES:
        first.aliases += ((second.step, second.scope, second.owner),)
