"""Counts the objects of each type in the whole heap, whatever refers to them.

pympler names and sizes them. They are listed here, since its `muppy` runs the collector, imports NumPy, and takes
seconds. It is not given tensors and arrays, whose data it does not know, nor what would run the user's code.
"""

import gc
import operator
import sys
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from itertools import compress, repeat
from types import ModuleType
from typing import Any

from pympler import summary

from paddlemem.core.run.records import TypeGrowth
from paddlemem.heap import frames
from paddlemem.heap.classes import ClassFacts, facts_of, has_plain_sizeof
from paddlemem.heap.gil_hold import GilHold
from paddlemem.heap.paddle_objects import TENSOR_BYTES, Tensors
from paddlemem.heap.paddle_threads import wait_for_ops_to_end
from paddlemem.heap.tracked import tracked_objects

Rows = list[list[Any]]  # as pympler has them: name, count and bytes

# Of the objects that have one type and about one size.
_SAMPLE, _TENSOR_SAMPLE = 256, 4096
# This many of them are looked into, if they are no larger than this together.
_MOST_OPENED, _OPENED_BYTES = 2**15, 8 * 2**20
_LONGEST_LISTING = 200_000
_DEEPEST = 8
# Those of its one owner, the list that it is in here, and `getrefcount`'s argument.
_SOLE_REFERENCES = 3
_STRIDES = (1, 11, 37, 101, 307, 1009, 3001, 10007)


class _Listing(list[Any]):
    """A class of its own, so that it can be left out of the count."""


def count_by_type() -> Rows:
    """Numerous types are sized from a sample, which is the same each time for objects that have not changed."""
    hold = GilHold("types", first_s=1.0)
    tracked = _Listing()
    try:
        hold.begin()
        tensors = Tensors(are_readable=wait_for_ops_to_end())
        tracked += tracked_objects(id(tuple).__ne__)
        return _TypeCounter(tensors).count(tracked)
    finally:
        tracked.clear()  # it holds itself
        hold.end()


def growth_between(before: Rows, after: Rows) -> list[TypeGrowth]:
    """Largest first."""
    rows = summary.get_diff(before, after)  # type: ignore[no-untyped-call]
    return sorted((TypeGrowth(*row) for row in rows), key=lambda each: -each.size_bytes)


class _TypeCounter:
    def __init__(self, tensors: Tensors) -> None:
        self._tensors = tensors
        self._facts: dict[int, ClassFacts] = {}
        self._totals: dict[str, list[float]] = defaultdict(lambda: [0.0, 0.0])
        self._shared: dict[int, object] = {}
        self._storages: set[tuple[str, int]] = set()
        # By how many objects each stands for, those that the collector does not list.
        self._found: dict[int, list[Any]] = defaultdict(list)

    def count(self, tracked: _Listing) -> Rows:
        self._add(tracked, 1)
        self._find(_local_values(), 1)
        for _ in range(_DEEPEST):
            found, self._found = self._found, defaultdict(list)
            while found:
                weight, objects = found.popitem()
                self._add(objects, weight)
        return [[name, round(count), round(size)] for name, (count, size) in self._totals.items()]

    def _add(self, objects: list[Any], weight: int) -> None:
        for of_type in _grouped(objects, map(id, map(type, objects))):
            if (cls := type(of_type[0])) is _Listing:
                continue
            if (facts := self._facts.get(id(cls))) is None:
                facts = self._facts[id(cls)] = facts_of(cls, self._tensors.cls)
            most = _TENSOR_SAMPLE if facts.family == "tensor" else _SAMPLE
            try:
                magnitudes = map(int.bit_length, map(facts.size_of, of_type))
                for alike in _grouped(of_type, magnitudes) if len(of_type) > most else [of_type]:
                    # Far more are opened than sized, since one small list may have the largest arrays.
                    opened, stride = _by_address(alike, _most_opened(alike, facts))
                    self._find(_held_by(opened, facts), weight * stride)
                    sample, _ = _by_address(alike if len(opened) < most else opened, most)
                    self._add_sample(sample, facts, weight * len(alike) / len(sample))
            except (RuntimeError, ValueError, TypeError, LookupError, AttributeError, OSError):
                continue  # one of them is half built, or closed

    def _add_sample(self, sample: list[Any], facts: ClassFacts, weight: float) -> None:
        name = ".".join(facts.lineage[0]).removeprefix("builtins.")
        cls = type(sample[0])
        if facts.family == "tensor":
            rows = [self._tensor_row(name, tensor) for tensor in sample]
        elif facts.family != "array" and cls is not ModuleType and type(cls) is type and has_plain_sizeof(cls):
            rows = summary.summarize(sample)  # type: ignore[no-untyped-call]
        else:
            rows = [[name, len(sample), sum(map(facts.size_of, sample))]]
        for name, count, size_bytes in rows:
            total = self._totals[name.removeprefix("__main__.")]
            total[0] += weight * count
            total[1] += weight * size_bytes

    def _tensor_row(self, name: str, tensor: Any) -> list[Any]:
        if not (storage := self._tensors.storage(tensor)):
            return [name, 1, TENSOR_BYTES]
        is_new = (storage.place, storage.address) not in self._storages
        self._storages.add((storage.place, storage.address))
        return [
            name if storage.place == "host" else f"{name} ({storage.place})",
            1,
            TENSOR_BYTES + is_new * storage.size_bytes,
        ]

    def _find(self, held: list[Any], weight: int) -> None:
        """Keeps those that only their owners lead to: numbers, texts, arrays, tuples and dicts of such."""
        stride = _stride(len(held), _LONGEST_LISTING)
        held[:] = held[::stride]
        is_tuple = map(operator.is_, map(type, held), repeat(tuple))
        held[:] = compress(held, map(operator.ge, is_tuple, map(gc.is_tracked, held)))
        is_sole = list(map(_SOLE_REFERENCES.__ge__, map(sys.getrefcount, held)))
        self._found[weight * stride] += compress(held, is_sole)
        shared = list(compress(held, map(operator.not_, is_sole)))
        by_id = dict(zip(map(id, shared), shared, strict=True))
        new = {key: value for key, value in by_id.items() if key not in self._shared}
        self._shared |= new
        self._found[1] += new.values()


def _local_values() -> list[Any]:
    """The collector does not see into a running function."""
    stacks = frames.stacks_by_thread().values()
    return [value for stack in stacks for _, variables in frames.variables_of(stack) for value in variables.values()]


def _most_opened(alike: list[Any], facts: ClassFacts) -> int:
    if facts.family in ("function", "scalar"):
        return _SAMPLE
    if facts.family == "array" or len(alike) <= _SAMPLE:
        return _MOST_OPENED
    return min(max(_OPENED_BYTES >> facts.size_of(alike[0]).bit_length(), 1), _MOST_OPENED)


def _held_by(sample: list[Any], facts: ClassFacts) -> list[Any]:
    held = gc.get_referents(*sample)
    if facts.family == "array":
        held += map(facts.base.base.__get__, sample)
    return held


def _grouped(objects: list[Any], keys: Iterator[int]) -> Iterable[list[Any]]:
    """With no Python code for each object, since there may be millions."""
    groups: dict[int, list[Any]] = defaultdict(list)
    deque(map(list.append, map(groups.__getitem__, keys), objects), maxlen=0)
    return groups.values()


def _by_address(objects: list[Any], most: int) -> tuple[list[Any], int]:
    """A sample, and how many each of its objects stands for. An object stays in it however the others change."""
    if (stride := _stride(len(objects), most)) == 1:
        return objects, 1
    remainders = map(operator.mod, map(id, objects), repeat(stride))
    return list(compress(objects, map(operator.not_, remainders))) or objects[:1], stride


def _stride(count: int, most: int) -> int:
    """One of a few primes, so that it seldom changes, and falls in step with no pattern in items or addresses."""
    return next((stride for stride in _STRIDES if count <= stride * most), _STRIDES[-1])
