"""Finds cycles that nothing refers to, the way the collector would, but frees nothing."""

import gc
import sys
from collections import Counter, deque
from itertools import accumulate
from typing import Any

from paddlemem.heap.classes import ClassFacts, instance_dict
from paddlemem.heap.tracked import tracked_objects
from paddlemem.heap.walk import Walk

_MOST_CANDIDATES = 10_000
# Listing a generation takes 8 bytes an object, and cannot be stopped half way. This many fit in the memory that is
# always free when a heap snapshot is taken.
_LARGEST_HEAP_BLOCKS = 10_000_000
_LARGEST_CONTAINER, _MOST_ITEMS = 2_000, 300_000
_LONGEST_CYCLE = 200


def find_garbage() -> tuple[list[Any], float]:
    """The garbage among the newest objects, and how many each stands for. Call it before taking any references."""
    if sys.getallocatedblocks() > _LARGEST_HEAP_BLOCKS and (gc.isenabled() or gc.get_count()[0] > _LARGEST_HEAP_BLOCKS):
        return [], 1.0
    candidates, weight = _newest_objects()
    index = {id(each): place for place, each in enumerate(candidates)}
    largest = _largest_container(candidates)
    edges: list[list[int]] = []
    while len(edges) < len(candidates):
        edges.append(_edges_of(candidates[len(edges)], candidates, index, largest))
    inside = Counter(target for targets in edges for target in targets)
    # Beyond the list's reference and the argument's, any that no candidate explains comes from outside.
    counts = list(map(sys.getrefcount, candidates))
    alive = {place for place, count in enumerate(counts) if count - 2 > inside[place]}
    frontier = list(alive)
    while frontier:
        reached = set(edges[frontier.pop()]) - alive
        alive |= reached
        frontier += reached
    return [each for place, each in enumerate(candidates) if place not in alive], weight


def _newest_objects() -> tuple[list[Any], float]:
    count, is_enabled = gc.get_count()[0], gc.isenabled()
    newest: deque[Any] = deque(maxlen=_MOST_CANDIDATES)
    for generation in (2, 1, 0) if is_enabled else (0,):
        newest.extend(tracked_objects(id(tuple).__ne__, generation, newest=8 * _MOST_CANDIDATES))
    candidates = list(newest)
    newest.clear()  # it is among the newest objects, and so holds itself
    is_partial = not is_enabled and len(candidates) == _MOST_CANDIDATES
    return candidates, max(count / _MOST_CANDIDATES, 1) if is_partial else 1


def _length(value: Any) -> int:
    cls = type(value)
    return len(value) if cls is list or cls is dict or cls is set or cls is deque else 0


def _largest_container(candidates: list[Any]) -> int:
    """The length below which there is time to read them all."""
    lengths = sorted(map(_length, candidates))
    too_long = (length for length, total in zip(lengths, accumulate(lengths), strict=True) if total > _MOST_ITEMS)
    return min(next(too_long, _LARGEST_CONTAINER), _LARGEST_CONTAINER)


def _edges_of(candidate: Any, candidates: list[Any], index: dict[int, int], largest: int) -> list[int]:
    if _length(candidate) >= largest:
        return []  # its items then count as held from outside
    edges = []
    for held in gc.get_referents(candidate):
        if type(held) is tuple and id(held) not in index and len(candidates) < 2 * _MOST_CANDIDATES:
            index[id(held)] = len(candidates)
            candidates.append(held)
        if (place := index.get(id(held))) is not None:
            edges.append(place)
    return edges


def closing_attributes(walk: Walk, garbage: list[Any]) -> list[tuple[ClassFacts, str]]:
    """The attributes that lead from the commonest kind of instance back to itself."""
    dead = set(map(id, garbage))
    instances = [
        each for each in garbage if walk.facts(each).has_dict and walk.facts(each).family in ("other", "layer")
    ]
    counts = Counter(id(type(each)) for each in instances)
    examples = {id(type(each)): each for each in instances}
    for cls, _ in counts.most_common(4):
        if cycle := _way_back(walk, examples[cls], dead):
            return cycle
    return []


def _way_back(walk: Walk, start: Any, dead: set[int]) -> list[tuple[ClassFacts, str]]:
    routes: deque[tuple[Any, list[tuple[ClassFacts, str]]]] = deque([(start, [])])
    met: set[int] = set()
    while routes and len(met) < _LONGEST_CYCLE:
        current, route = routes.popleft()
        facts = walk.facts(current)
        if facts.has_dict and facts.family in ("other", "layer"):
            ways = [(held, [*route, (facts, name)]) for name, held in list(dict.items(instance_dict(current)))]
        else:
            ways = [(held, route) for held in gc.get_referents(current)]
        for held, onward in ways:
            if held is start:
                return onward
            if id(held) in dead and id(held) not in met:
                met.add(id(held))
                routes.append((held, onward))
    return []
