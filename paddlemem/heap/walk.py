"""Walks from roots to all that they reach, nearest first, on a budget. `contents` says what is in each object."""

import functools
import heapq
import itertools
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from types import FrameType, FunctionType
from typing import Any

from paddlemem.core.run.user_code import UserCode
from paddlemem.core.unpatched import time
from paddlemem.heap.classes import ClassFacts, facts_of
from paddlemem.heap.paddle_objects import Storage, Tensors
from paddlemem.heap.sampling import outliers, spread, survey
from paddlemem.heap.tree import ANY, Counts, Node, Scope, Step

_DEEPEST = 14
_MOST_CHILDREN = 200
_MOST_ALIASES = 4
_MOST_VISITS_PER_NODE = 8000
_SMALLEST_SAMPLE = 4
# An object with this many references is shared among those that the sample stands for.
_SHARED_REFERENCES = 4
# Those of the waiting list, the loop's variable and `getrefcount`'s argument.
_WALKS_REFERENCES = 3
_SCALAR_BYTES = {id(type(None)): 0, id(bool): 0, id(int): 32, id(float): 32}
# One group of roots may take this share of the time that is left, so that the next is still visited.
_TIME_SHARE = 0.6
_SHORT_TEXT = 1024
# What is below one large container gets this share of the objects, or the second once they are used up.
_CONTAINER_SHARE, _LATE_CONTAINER_SHARE = 1 / 4, 1 / 40
# Beyond that, samples are this many times smaller. All are after the first multiple of the objects; the second ends it.
_THINNING, _ALL_THIN_AFTER, _GIVE_UP_AFTER = 24, 2, 4
# Outliers are looked for in this many containers of the largest size that is searched.
_SEARCHES = 5

Waiting = tuple[Any, float, int]


@dataclass(frozen=True)
class Budget:
    objects: int  # for each call of `run`; samples get smaller after that
    sample: int  # of the objects at one path
    seconds: float  # a last resort: counts alone make one heap snapshot like the next
    searched: int = 0  # a list or dict of up to this many items is searched for outliers, which touches each


class Walk:
    def __init__(self, code: UserCode, budget: Budget, visit: Callable[["Walk", Node, Any, float], None]) -> None:
        self.code, self.budget, self._visit_contents = code, budget, visit
        self.nodes: list[Node] = []
        self.tensors = Tensors()
        self.thread_frames: dict[int, list[FrameType]] = {}
        self.was_sampled = self.was_cut_short = False
        self.is_users = functools.cache(code.has)
        self.callable_classes: set[int] = set()  # the ids of the user's that have a `__call__`
        self.group_size = 1
        self.tensor_bytes = Counts()  # by place
        self._by_step: dict[tuple[int, Step, str], Node] = {}
        self._queue: list[tuple[int, int, Node]] = []
        self._visiting: object = None
        self._holds = True
        self._searchable = _SEARCHES * budget.searched
        self._order = itertools.count()
        self._facts: dict[int, ClassFacts] = {}
        self._storages: dict[tuple[str, int], tuple[Node, float]] = {}
        # Holding the objects keeps their ids from being used again.
        self._seen: dict[int, tuple[Any, Node | None]] = {}
        self._deadline = time.monotonic() + budget.seconds

    def begin(self, can_read_tensors: bool) -> None:
        self.tensors.are_readable, self.was_cut_short = can_read_tensors, not can_read_tensors
        self._deadline = time.monotonic() + self.budget.seconds

    def drop_references(self) -> None:
        for node in self.nodes:
            node.example, node.owner, node.waiting, node.aliases, node.scope = None, None, {}, (), Scope()
        self._visiting = None
        for table in (self._seen, self._by_step, self._queue, self._facts, self.thread_frames, self.nodes):
            table.clear()

    def facts(self, value: object) -> ClassFacts:
        cls = type(value)
        if (facts := self._facts.get(id(cls))) is None:
            facts = self._facts[id(cls)] = facts_of(cls, self.tensors.cls)
        return facts

    def exclude(self, value: object) -> bool:
        """Keeps the walk out of an object. Returns False if the walk has already met it."""
        is_new = id(value) not in self._seen
        self._seen.setdefault(id(value), (value, None))
        return is_new

    def has_met(self, value: object) -> bool:
        return id(value) in self._seen

    def node_of(self, value: object) -> Node | None:
        return self._seen.get(id(value), (None, None))[1]

    def objects_by_node(self) -> dict[int, list[Any]]:
        """Those that were visited, by the id of their node."""
        objects: dict[int, list[Any]] = {}
        for value, node in self._seen.values():
            objects.setdefault(id(node), []).append(value)
        return objects

    def root(self, step: Step, scope: Scope) -> Node:
        key = (0, step, scope.prefix + scope.function + scope.kind)
        if key not in self._by_step:
            self._by_step[key] = Node(None, step, scope)
            self.nodes.append(self._by_step[key])
        return self._by_step[key]

    def put(self, node: Node, value: object, weight: float = 1.0) -> None:
        if not node.waiting:
            heapq.heappush(self._queue, (node.distance, next(self._order), node))
        _, earlier_weight, times = node.waiting.get(id(value), (None, 0.0, 0))
        node.waiting[id(value)] = value, earlier_weight + weight, times + 1

    def follow(self, node: Node, step: Step, value: object, weight: float) -> None:
        """Small things under a name count with their owner, since most attributes are such."""
        if (size := plain_size(value)) is not None:
            node.own["host"] += weight * size
        elif is_plain_function(value):
            self.exclude(value)
        elif step.how == "inside" and self.facts(value).family == "array":
            # At once, and holding neither it nor its base: its thread may be about to resize it or close its buffer.
            owner, self._holds = self._visiting, False
            try:
                self.visit(self._child(node, step, weight), value, weight)
            finally:
                self._visiting, self._holds = owner, True
        else:
            self.put(self._child(node, step, weight), value, weight)

    def follow_sample(
        self, node: Node, sample: Sequence[object], count: int, weight: float, whole: Iterable[object] = ()
    ) -> None:
        """`whole` has all the items, where they can be listed in one step."""
        node.items += weight * count
        if not sample:
            return
        child = self._child(node, ANY, 0)
        self.was_sampled |= len(sample) < count
        if len(sample) < count <= min(self.budget.searched, self._searchable) and weight == 1:
            values = list(whole)
            self._searchable -= len(values)
            unusual, by_length = survey(values)
            apart = {id(values[index]): values[index] for index in sorted(unusual)}
            if len(by_length) == count:  # spread over their lengths, a sample gives the total far more exactly
                usual = list(itertools.filterfalse(unusual.__contains__, by_length))
                sample = [values[usual[place]] for place in spread(len(usual), len(sample))]
            sample, count = [value for value in sample if id(value) not in apart], count - len(apart)
            for value in apart.values():
                self.put(child, value)
        for value in sample:
            self.put(child, value, weight * max(count / len(sample), 1))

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
            self.tensor_bytes[storage.place] += weight * storage.size_bytes
        elif first[1] > 1 and storage.visible_bytes < storage.size_bytes:
            first[0].own[storage.place] -= (first[1] - 1) * storage.size_bytes
            self.tensor_bytes[storage.place] -= (first[1] - 1) * storage.size_bytes
            self._storages[key] = first[0], 1
        return first is None

    def visit(self, node: Node, value: object, weight: float) -> None:
        """Counts an object at a node, unless it has been counted."""
        if seen := self._seen.get(id(value)):
            _note_alias(seen[1], node)
            return
        held = self._visiting = value if self._holds else None
        self._seen[id(value)] = held, node
        node.count += weight
        # In a mixed container, numbers and keys are not what takes the memory.
        if node.facts is None or (
            node.step is ANY and node.facts.family == "scalar" and self.facts(value).family != "scalar"
        ):
            node.facts, node.example = self.facts(value), held
        self._visit_contents(self, node, value, weight)

    def run(self, objects: int | None = None) -> None:
        """Takes smaller samples rather than leave out a path, since the holder may be the last that is reached."""
        objects, now = objects or self.budget.objects, time.monotonic()
        deadline = now + _TIME_SHARE * (self._deadline - now)
        spent, spent_by_container = 0, Counter[int]()
        while self._queue:
            _, _, node = heapq.heappop(self._queue)
            group, node.waiting = list(node.waiting.values()), {}
            at = time.monotonic()
            if spent >= _GIVE_UP_AFTER * objects or node.visited > _MOST_VISITS_PER_NODE or at > deadline:
                self.was_cut_short = True
                continue
            if not node.container and len(group) > self.budget.sample // 2:
                node.container = id(node)
            share = _CONTAINER_SHARE if spent < objects else _LATE_CONTAINER_SHARE
            is_thin = node.container and spent_by_container[node.container] > share * objects
            is_short = spent > _ALL_THIN_AFTER * objects or at > (now + deadline) / 2
            cost = self._visit_group(node, group, bool(is_thin or is_short))
            spent += cost
            spent_by_container[node.container] += cost

    def _visit_group(self, node: Node, group: list[Waiting], is_thin: bool) -> int:
        """Returns how many objects and new paths that was."""
        count, before = len(group), len(self.nodes)
        if node.scope.kind != "cycle":
            most = max(self.budget.sample // _THINNING, _SMALLEST_SAMPLE) if is_thin else 2 * self.budget.sample
            _reduce_to_sample(group, most)
        self.was_sampled |= len(group) < count
        self.group_size = count
        for value, weight, times in group:
            # Each of its references that the sample met stands for others, to objects like it.
            references = sys.getrefcount(value) - _WALKS_REFERENCES
            shared_by = max(references, times) if references >= _SHARED_REFERENCES else times
            self.visit(node, value, max(weight / shared_by, 1))
        node.visited += len(group)
        return len(group) + len(self.nodes) - before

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


def is_plain_function(value: object) -> bool:
    """One that keeps nothing. A large project has tens of thousands, and a path for each would use up the budget."""
    if type(value) is not FunctionType or value.__code__.co_freevars not in ((), ("__class__",)):
        return False
    if type(attributes := value.__dict__) is not dict or type(keywords := value.__kwdefaults__ or {}) is not dict:
        return False
    return None not in map(plain_size, (*(value.__defaults__ or ()), *keywords.values(), *attributes.values()))


def _reduce_to_sample(group: list[Waiting], most: int) -> None:
    """In place, so that each object has the same references from the walk, sampled or not."""
    if len(group) > 2 * most:
        apart = outliers([value for value, _, _ in group])
        others = [each for index, each in enumerate(group) if index not in apart]
        sample = [others[index] for index in spread(len(others), most)]
        scale = sum(weight for _, weight, _ in others) / sum(weight for _, weight, _ in sample) if sample else 0
        scaled = [(value, weight * scale, times) for value, weight, times in sample]
        group[:] = [*scaled, *(group[index] for index in sorted(apart))]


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
