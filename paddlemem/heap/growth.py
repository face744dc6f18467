"""Compares each heap snapshot with the one before, and turns what keeps growing into records."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from paddlemem.core.run.records import GraphsSized, Holder, HolderSize
from paddlemem.core.run.user_code import RawFrame, UserCode
from paddlemem.heap.graphs import size_graphs
from paddlemem.heap.holder_info import HolderInfo, holder_info
from paddlemem.heap.snapshot import HeapSnapshot
from paddlemem.heap.store_sites.finder import CodeReader
from paddlemem.heap.tree import Node, bytes_by_place, total_bytes, unsized_count

Key = tuple[str, str, int]
HolderRecord = Holder | HolderSize | GraphsSized


class _Size(NamedTuple):
    items: int = 0
    size_bytes: float = 0.0
    unsized: int = 0
    bytes_by_place: tuple[tuple[str, int], ...] = ()
    identity: int = 0
    graphs: int = 0


_NOTHING = _Size()
_RISES_TO_FOLLOW = 2
_WORTH_FOLLOWING_BYTES = 256 * 2**10
_VALUE_RISE_BYTES = 32 * 2**10
_MOST_CANDIDATES = 300
_MOST_FOLLOWED = 48
_MOST_NEW_AT_ONCE = 6
_SNAPSHOTS_TO_SUSPECT = 3


@dataclass
class _Followed:
    number: int
    size: _Size
    rose_s: float
    counts_snapshots: bool = False
    is_guessed: bool = False  # so it is dropped unless the code shows how it could grow
    unsized_when_measured: int = 0


@dataclass
class Changes:
    sizes: list[HolderSize] = field(default_factory=list)
    infos: dict[int, HolderInfo] = field(default_factory=dict)
    graphs: list[GraphsSized] = field(default_factory=list)


class GrowthTracker:
    def __init__(self) -> None:
        self.reached_bytes = 0.0
        self.unsized_rose = False
        self._previous: dict[Key, _Size] | None = None
        self._previous_s = 0.0
        self._candidates: dict[Key, list[tuple[float, _Size]]] = {}
        self._followed: dict[Key, _Followed] = {}
        self._seen_at_s: dict[Key, list[float]] = {}
        self._cleared: set[Key] = set()
        self._graph_rises: dict[Key, list[tuple[float, int]]] = {}  # sizes, for as long as they have kept rising
        self._numbers = 0

    @property
    def follows_any(self) -> bool:
        return bool(self._followed)

    @property
    def has_rising_candidate(self) -> bool:
        """Whether something that is not yet followed has just grown by enough to be."""
        return any(
            history[-1][0] == self._previous_s and _weight(history) >= _WORTH_FOLLOWING_BYTES
            for history in self._candidates.values()
        )

    @property
    def has_unmeasured_graphs(self) -> bool:
        """Whether a followed holder has gained graphs since they were last sized."""
        return any(
            each.size.graphs and each.size.unsized > each.unsized_when_measured for each in self._followed.values()
        )

    def compare(
        self, snapshot: HeapSnapshot, at_s: float, memory_is_missing: bool, rereads_code: bool = False
    ) -> Changes:
        """`memory_is_missing`: the process has grown by more than its heap snapshots show.

        `rereads_code`: the code may have changed since a holder was described.
        """
        nodes = {node.key: node for node in snapshot.nodes}
        sizes = {key: _size_of(node) for key, node in nodes.items() if _is_notable(node)}
        changes, self.unsized_rose = Changes(), False
        self.reached_bytes = sum(total_bytes(node.total) for node in snapshot.nodes if not node.parent)
        self._update_followed(nodes, sizes, at_s, snapshot.walk.was_cut_short, changes)
        for key, followed in self._followed.items():
            if rereads_code and followed.rose_s == at_s and not followed.counts_snapshots and key in nodes:
                changes.infos[followed.number] = holder_info(nodes[key], snapshot)
        if self._previous is not None:
            self._update_candidates(snapshot.nodes, self._previous, sizes, at_s)
        ready = [key for key, history in self._candidates.items() if key in nodes and _is_worth_following(history)]
        for key in sorted(ready, key=lambda key: -_weight(self._candidates[key]))[:_MOST_NEW_AT_ONCE]:
            self._follow(key, holder_info(nodes[key], snapshot), self._candidates.pop(key), changes)
        for node, kind in self._suspected_by_code(snapshot.nodes, at_s, memory_is_missing):
            self._follow_unchanging(node, snapshot, kind, self._seen_at_s[node.key], changes).is_guessed = True
        self._previous, self._previous_s = sizes, at_s
        return changes

    def count_followed(self, snapshot: HeapSnapshot, at_s: float) -> Changes:
        """Like `compare`, but looks for no new holders."""
        nodes, changes = {node.key: node for node in snapshot.nodes if node.key in self._followed}, Changes()
        sizes = {key: _size_of(node) for key, node in nodes.items()}
        # One that is missing counts as gone, so that its last size is not taken for the present one.
        self._update_followed(nodes, sizes, at_s, False, changes)
        return changes

    def measure_graphs(self, snapshot: HeapSnapshot, changes: Changes) -> bool:
        """After `compare`: sizes the graphs behind followed holders and other tensors, if that can be done now.

        A tensor whose graph is larger each time is followed, whatever the code looks like.
        """
        followed = [node for node in snapshot.nodes if node.total["graph"] and node.key in self._followed]
        others = [n for n in snapshot.nodes if n.own["graph"] and not any(n.is_within(each) for each in followed)]
        # What they share goes to the last, so those are the ones that are known to keep something.
        nodes = [*others[:_MOST_CANDIDATES], *sorted(followed, key=lambda node: (bool(node.items), -node.depth))]
        freed = size_graphs(snapshot.walk, nodes) if nodes else []
        if freed is None or len(freed) < len(nodes):
            return False
        at_s, rises, self._graph_rises = self._previous_s, self._graph_rises, {}
        for node in nodes:
            size_bytes = sum(size for each, size in zip(nodes, freed, strict=True) if each.is_within(node))
            sizes = rises.get(node.key, [])[-8:]
            sizes = sizes if sizes and size_bytes - sizes[-1][1] >= _VALUE_RISE_BYTES else []
            self._graph_rises[node.key] = sizes = [*sizes, (at_s, size_bytes)]
            if holder := self._followed.get(node.key):
                holder.unsized_when_measured = holder.size.unsized
                changes.graphs.append(GraphsSized(at_s, holder.number, size_bytes))
            elif len(sizes) > _RISES_TO_FOLLOW and size_bytes - sizes[0][1] >= _WORTH_FOLLOWING_BYTES:
                self._candidates.pop(node.key, None)
                holder = self._follow_unchanging(node, snapshot, "graph", [seen_s for seen_s, _ in sizes], changes)
                changes.graphs += [GraphsSized(seen_s, holder.number, size) for seen_s, size in sizes]
        return True

    def describe(self, changes: Changes, code: UserCode, loader_site: RawFrame | None) -> list[HolderRecord]:
        """Reads the code, which is slow, so it comes after the heap snapshot has been dropped."""
        reader, holders = CodeReader(code), dict[int, Holder]()
        for number, info in changes.infos.items():
            is_loader = info.kind in ("loader", "finished_loader")
            storing = reader.storing(replace(info, site=loader_site) if is_loader else info)
            key = next((key for key, each in self._followed.items() if each.number == number), None)
            if key and self._followed[key].is_guessed and not storing.store_sites:
                del self._followed[key]
                self._cleared.add(key)
                continue
            holders[number] = replace(
                info.record(number, code),
                bound=info.bound or storing.bound,
                is_emptied=storing.is_emptied,
                store_sites=storing.store_sites,
            )
        dropped = changes.infos.keys() - holders.keys()
        sizes: list[HolderSize | GraphsSized] = [*changes.sizes, *changes.graphs]
        return [*holders.values(), *(size for size in sizes if size.number not in dropped)]

    def unchanging(self, node: Node, snapshot: HeapSnapshot, kind: str, at_s: float) -> Changes:
        """Records a holder that matters although it does not grow."""
        changes = Changes()
        self._numbers += 1
        changes.infos[self._numbers] = holder_info(node, snapshot, kind)
        changes.sizes.append(_record(self._numbers, at_s, _size_of(node)))
        return changes

    def _update_followed(
        self, nodes: dict[Key, Node], sizes: dict[Key, _Size], at_s: float, was_cut_short: bool, changes: Changes
    ) -> None:
        for key, followed in self._followed.items():
            size = sizes.get(key, followed.size if was_cut_short else _NOTHING)
            if followed.counts_snapshots:
                is_there = key in nodes and (nodes[key].own["graph"] or nodes[key].own["allocator"])
                size = followed.size._replace(unsized=followed.size.unsized + 1 if is_there else 0)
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
            if (key := node.key) not in self._followed:
                first, *later = self._candidates.pop(key, [(self._previous_s, before.get(key, _NOTHING))])
                self._candidates[key] = [first, *later[-7:], (at_s, now[key])]
        # Those that rose most often stay, and then those that rose last.
        self._candidates = dict(sorted(self._candidates.items(), key=lambda each: len(each[1]))[-_MOST_CANDIDATES:])

    def _suspected_by_code(self, nodes: list[Node], at_s: float, is_needed: bool) -> list[tuple[Node, str]]:
        """A graph that grows behind one tensor, or a `malloc`, shows no change here. The code may tell."""
        present = {node.key: (node, kind) for node in nodes if (kind := _suspected_kind(node))}
        self._seen_at_s = {key: [*self._seen_at_s.get(key, [])[-8:], at_s] for key in present}
        if not is_needed:
            return []
        known = self._followed.keys() | self._cleared
        ready = [key for key in present if key not in known and len(self._seen_at_s[key]) >= _SNAPSHOTS_TO_SUSPECT]
        return [present[key] for key in ready[: 4 * _MOST_NEW_AT_ONCE]]

    def _follow_unchanging(
        self, node: Node, snapshot: HeapSnapshot, kind: str, seen_at_s: list[float], changes: Changes
    ) -> _Followed:
        graphs = round(node.own["graph"])
        history = [(at_s, _Size(unsized=count, graphs=graphs)) for count, at_s in enumerate(seen_at_s, 1)]
        followed = self._follow(node.key, holder_info(node, snapshot, kind), history, changes)
        followed.counts_snapshots = True
        return followed

    def _follow(self, key: Key, info: HolderInfo, history: list[tuple[float, _Size]], changes: Changes) -> _Followed:
        if len(self._followed) >= _MOST_FOLLOWED:
            del self._followed[min(self._followed, key=lambda other: self._followed[other].rose_s)]
        self._numbers += 1
        self._followed[key] = _Followed(self._numbers, history[-1][1], history[-1][0])
        changes.infos[self._numbers] = info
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


def _suspected_kind(node: Node) -> str | None:
    if node.own["allocator"]:
        return "allocator"
    return "graph" if 0 < node.own["graph"] < 16 and not node.scope.kind else None


def _is_notable(node: Node) -> bool:
    return bool(node.items) or total_bytes(node.total) >= _VALUE_RISE_BYTES


def _size_of(node: Node) -> _Size:
    places = tuple(bytes_by_place(node.total).items())
    # All garbage has some native objects in it.
    unsized = round(node.total["graph"]) if node.scope.kind == "cycle" else unsized_count(node.total)
    return _Size(
        round(node.items), total_bytes(node.total), unsized, places, id(node.example), round(node.total["graph"])
    )


def _is_worth_following(history: list[tuple[float, _Size]]) -> bool:
    return len(history) > _RISES_TO_FOLLOW and _weight(history) >= _WORTH_FOLLOWING_BYTES


def _weight(history: list[tuple[float, _Size]]) -> float:
    (_, first), (_, last) = history[0], history[-1]
    return (
        last.size_bytes - first.size_bytes + _WORTH_FOLLOWING_BYTES * min(max(last.unsized - first.unsized, 0), 16) / 2
    )


def _record(number: int, at_s: float, size: _Size) -> HolderSize:
    return HolderSize(at_s, number, size.items, dict(size.bytes_by_place), size.unsized, size.identity)
