"""Finds cycles that nothing refers to, the way the collector would, but frees nothing."""

import gc
import operator
import sys
from collections import Counter, deque
from collections.abc import Iterator
from itertools import chain, compress, repeat
from typing import Any

from paddlemem.census.classes import ClassFacts, instance_dict
from paddlemem.census.walk import Walk

_MOST_CANDIDATES = 10_000
# Listing a generation takes 8 bytes an object, and cannot be stopped half way.
_LARGEST_HEAP_BLOCKS = 3_000_000
_LARGEST_CONTAINER = 2_000
_LONGEST_CYCLE = 200


def find_garbage() -> tuple[list[Any], float]:
    """The garbage among the newest objects, and how many each stands for. Call it before taking any references."""
    if sys.getallocatedblocks() > _LARGEST_HEAP_BLOCKS and (gc.isenabled() or gc.get_count()[0] > _LARGEST_HEAP_BLOCKS):
        return [], 1.0
    candidates, weight = _newest_objects()
    index = {id(each): place for place, each in enumerate(candidates)}
    edges: list[list[int]] = []
    while len(edges) < len(candidates):
        edges.append(_edges_of(candidates[len(edges)], candidates, index))
    inside = Counter(target for targets in edges for target in targets)
    # Beyond the list's reference and the argument's, any that no candidate explains comes from outside.
    counts = list(map(sys.getrefcount, candidates))
    alive = {place for place, count in enumerate(counts) if count - 2 > inside[place]}
    frontier = list(alive)
    while frontier:
        news = set(edges[frontier.pop()]) - alive
        alive |= news
        frontier += news
    return [each for place, each in enumerate(candidates) if place not in alive], weight


def _newest_objects() -> tuple[list[Any], float]:
    count, is_enabled = gc.get_count()[0], gc.isenabled()
    newest: deque[Any] = deque(maxlen=_MOST_CANDIDATES)
    for generation in (2, 1, 0) if is_enabled else (0,):
        newest.extend(_without_tuples(generation))
    candidates = list(newest)
    newest.clear()  # it is among the newest objects, and so holds itself
    is_partial = not is_enabled and len(candidates) == _MOST_CANDIDATES
    return candidates, max(count / _MOST_CANDIDATES, 1) if is_partial else 1


def _without_tuples(generation: int) -> Iterator[Any]:
    """Lists, filters and lets go within one call into C, where no other thread runs.

    A tuple that another thread is still building may have no second owner.
    """
    objects: list[Any] = []
    listing: Iterator[Any] = filter(None, map(objects.extend, map(gc.get_objects, [generation])))
    others = compress(objects, map(operator.is_not, map(type, objects), repeat(tuple)))
    return chain(listing, others, filter(None, map(list.clear, [objects])))


def _edges_of(candidate: Any, candidates: list[Any], index: dict[int, int]) -> list[int]:
    cls = type(candidate)
    if (cls is list or cls is dict or cls is set or cls is deque) and len(candidate) > _LARGEST_CONTAINER:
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
