"""Compares each census with the one before, and turns what keeps growing into records."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from paddlemem.census.clues import Clue, clue_for
from paddlemem.census.keepers import CodeReader
from paddlemem.census.take import Census
from paddlemem.census.tree import Node, bytes_by_place, total_bytes, unsized_count
from paddlemem.run.code import RawFrame, UserCode
from paddlemem.run.records import Holder, HolderKind, HolderSize

Key = tuple[str, str, int]


class _Size(NamedTuple):
    items: int = 0
    size_bytes: float = 0.0
    unsized: int = 0
    bytes_by_place: tuple[tuple[str, int], ...] = ()
    identity: int = 0


_NOTHING = _Size()
_RISES_TO_FOLLOW = 2
_WORTH_FOLLOWING_BYTES = 256 * 2**10
_VALUE_RISE_BYTES = 32 * 2**10
_MOST_CANDIDATES = 300
_MOST_FOLLOWED = 48
_MOST_NEW_AT_ONCE = 6
_CENSUSES_TO_SUSPECT = 3


@dataclass
class _Followed:
    number: int
    size: _Size
    rose_s: float
    counts_censuses: bool = False


@dataclass
class Changes:
    sizes: list[HolderSize] = field(default_factory=list)
    clues: dict[int, Clue] = field(default_factory=dict)


class Follower:
    def __init__(self) -> None:
        self.reached_bytes = 0.0
        self.unsized_rose = False
        self._previous: dict[Key, _Size] | None = None
        self._previous_s = 0.0
        self._candidates: dict[Key, list[tuple[float, _Size]]] = {}
        self._followed: dict[Key, _Followed] = {}
        self._sightings: dict[Key, list[float]] = {}
        self._cleared: set[Key] = set()
        self._numbers = 0

    def compare(self, census: Census, at_s: float, memory_is_missing: bool, reads_anew: bool = False) -> Changes:
        """`memory_is_missing`: the process has grown by more than censuses have.

        `reads_anew`: the code may have changed since a holder was described.
        """
        nodes = {node.key: node for node in census.nodes}
        sizes = {key: _size_of(node) for key, node in nodes.items() if _is_notable(node)}
        changes, self.unsized_rose = Changes(), False
        self.reached_bytes = sum(total_bytes(node.total) for node in census.nodes if not node.parent)
        self._update_followed(nodes, sizes, at_s, census.walk.was_cut_short, changes)
        for key, followed in self._followed.items():
            if reads_anew and followed.rose_s == at_s and not followed.counts_censuses and key in nodes:
                changes.clues[followed.number] = clue_for(nodes[key], census)
        if self._previous is not None:
            self._update_candidates(census.nodes, self._previous, sizes, at_s)
        ready = [key for key, history in self._candidates.items() if key in nodes and _is_worth_following(history)]
        for key in sorted(ready, key=lambda key: -_weight(self._candidates[key]))[:_MOST_NEW_AT_ONCE]:
            self._follow(key, clue_for(nodes[key], census), self._candidates.pop(key), changes)
        for node, kind in self._suspected_by_code(census.nodes, at_s, memory_is_missing):
            history = [(seen_s, _Size(unsized=count)) for count, seen_s in enumerate(self._sightings[node.key], 1)]
            self._follow(node.key, clue_for(node, census, kind), history, changes).counts_censuses = True
        self._previous, self._previous_s = sizes, at_s
        return changes

    def describe(self, changes: Changes, code: UserCode, loader_site: RawFrame | None) -> list[Holder | HolderSize]:
        """Reads the code, which is slow, so it comes after the census has been dropped."""
        reader, holders = CodeReader(code), dict[int, Holder]()
        for number, clue in changes.clues.items():
            keeping = reader.keeping(replace(clue, site=loader_site) if clue.kind == "loader" else clue)
            key = next((key for key, each in self._followed.items() if each.number == number), None)
            if key and self._followed[key].counts_censuses and not keeping.keepers:
                del self._followed[key]
                self._cleared.add(key)
                continue
            holders[number] = Holder(
                number, clue.path, clue.function, clue.kind, clue.container, clue.content,
                clue.bound or keeping.bound, keeping.is_emptied, keeping.keepers,
            )  # fmt: skip
        dropped = changes.clues.keys() - holders.keys()
        return [*holders.values(), *(size for size in changes.sizes if size.number not in dropped)]

    def unchanging(self, node: Node, census: Census, kind: HolderKind, at_s: float) -> Changes:
        """Records a holder that matters although it does not grow."""
        changes = Changes()
        self._numbers += 1
        changes.clues[self._numbers] = clue_for(node, census, kind)
        changes.sizes.append(_record(self._numbers, at_s, _size_of(node)))
        return changes

    def _update_followed(
        self, nodes: dict[Key, Node], sizes: dict[Key, _Size], at_s: float, was_cut_short: bool, changes: Changes
    ) -> None:
        for key, followed in self._followed.items():
            size = sizes.get(key, followed.size if was_cut_short else _NOTHING)
            if followed.counts_censuses:
                is_there = key in nodes and _suspected_kind(nodes[key])
                size = _Size(unsized=followed.size.unsized + 1 if is_there else 0)
            if size != followed.size:
                changes.sizes.append(_record(followed.number, at_s, size))
                self.unsized_rose |= size.unsized > followed.size.unsized
                followed.rose_s = at_s if size[:3] > followed.size[:3] else followed.rose_s
                followed.size = size

    def _update_candidates(
        self, nodes: list[Node], before: dict[Key, _Size], now: dict[Key, _Size], at_s: float
    ) -> None:
        self._candidates = {
            key: history
            for key, history in self._candidates.items()
            if key in now and now[key].items >= history[-1][1].items
        }
        for node in _growth_points(nodes, before, now):
            key = node.key
            if key not in self._followed and (key in self._candidates or len(self._candidates) < _MOST_CANDIDATES):
                history = self._candidates.setdefault(key, [(self._previous_s, before.get(key, _NOTHING))])
                history.append((at_s, now[key]))
                del history[1:-8]

    def _suspected_by_code(self, nodes: list[Node], at_s: float, is_needed: bool) -> list[tuple[Node, HolderKind]]:
        """A graph that grows behind one tensor, or a `malloc`, shows no change here. Only the code can tell."""
        present = {node.key: (node, kind) for node in nodes if (kind := _suspected_kind(node))}
        self._sightings = {key: [*self._sightings.get(key, [])[-8:], at_s] for key in present}
        if not is_needed:
            return []
        known = self._followed.keys() | self._cleared
        ready = [key for key in present if key not in known and len(self._sightings[key]) >= _CENSUSES_TO_SUSPECT]
        return [present[key] for key in ready[: 4 * _MOST_NEW_AT_ONCE]]

    def _follow(self, key: Key, clue: Clue, history: list[tuple[float, _Size]], changes: Changes) -> _Followed:
        if len(self._followed) >= _MOST_FOLLOWED:
            del self._followed[min(self._followed, key=lambda other: self._followed[other].rose_s)]
        self._numbers += 1
        self._followed[key] = _Followed(self._numbers, history[-1][1], history[-1][0])
        changes.clues[self._numbers] = clue
        changes.sizes += [_record(self._numbers, at_s, size) for at_s, size in history]
        return self._followed[key]


def _growth_points(nodes: list[Node], before: dict[Key, _Size], now: dict[Key, _Size]) -> Iterator[Node]:
    """The topmost nodes that gained items, and single values that got larger."""
    inside: set[int] = set()
    for node in nodes:
        if id(node.parent) in inside:
            inside.add(id(node))
        elif node.key in now:
            items, size_bytes, unsized, *_ = now[node.key]
            old_items, old_bytes, old_unsized, *_ = before.get(node.key, _NOTHING)
            if items > old_items and (size_bytes > old_bytes or unsized > old_unsized):
                # A path that is new may only be a new owner of something that grows below it.
                inside.update([id(node)] if node.key in before else [])
                yield node
            elif not items and total_bytes(node.own) > size_bytes / 2 and size_bytes - old_bytes >= _VALUE_RISE_BYTES:
                yield node


def _suspected_kind(node: Node) -> HolderKind | None:
    if node.own["allocator"]:
        return "allocator"
    return "graph" if 0 < node.own["graph"] < 16 and not node.scope.kind else None


def _is_notable(node: Node) -> bool:
    return bool(node.items) or total_bytes(node.total) >= _VALUE_RISE_BYTES


def _size_of(node: Node) -> _Size:
    places = tuple(bytes_by_place(node.total).items())
    # All garbage has some native objects in it.
    unsized = round(node.total["graph"]) if node.scope.kind == "cycle" else unsized_count(node.total)
    return _Size(round(node.items), total_bytes(node.total), unsized, places, id(node.example))


def _is_worth_following(history: list[tuple[float, _Size]]) -> bool:
    return len(history) > _RISES_TO_FOLLOW and _weight(history) >= _WORTH_FOLLOWING_BYTES


def _weight(history: list[tuple[float, _Size]]) -> float:
    (_, first), (_, last) = history[0], history[-1]
    return (
        last.size_bytes - first.size_bytes + _WORTH_FOLLOWING_BYTES * min(max(last.unsized - first.unsized, 0), 16) / 2
    )


def _record(number: int, at_s: float, size: _Size) -> HolderSize:
    return HolderSize(at_s, number, size.items, dict(size.bytes_by_place), size.unsized, size.identity)
