"""What holds memory now, by variable."""

from collections import Counter
from collections.abc import Iterable

from paddlemem.core.run.records import HeapSnapshotTaken, Holder, HolderSize
from paddlemem.core.run.user_code import UserCode
from paddlemem.core.unpatched import get_ident
from paddlemem.heap.holder_info import holder_info
from paddlemem.heap.snapshot import HeapSnapshot
from paddlemem.heap.tree import Node, bytes_by_place, total_bytes
from paddlemem.heap.walk import Budget

Top = tuple[list[tuple[Holder, HolderSize]], HolderSize, HeapSnapshotTaken]

_THOROUGH = Budget(objects=300_000, sample=20_000, seconds=8.0, searched=500_000)
# Memory has just run out.
_QUICK = Budget(objects=20_000, sample=200, seconds=2.0)
# A variable is shown as the path to one of its parts, if that is nearly all of it.
_MAIN_PART_SHARE = 0.9
_SMALLEST_ROW_BYTES, _SMALLEST_PART_BYTES = 64 * 2**10, 2**20
_USUAL_GARBAGE_BYTES = 4 * 2**20


def top_holders(code: UserCode, most: int) -> Top:
    """The largest holders, with those on devices first; the sum of all; and how thorough the heap snapshot was."""
    with HeapSnapshot(code, _THOROUGH, get_ident(), with_garbage=True) as snapshot:
        snapshot.take(with_callbacks=True)
        return _largest(snapshot, most)


def largest_parts(snapshot: HeapSnapshot, most: int) -> list[tuple[Holder, HolderSize]]:
    """A service often has one object that owns everything, so a variable gives way to its large attributes."""
    large = [node for node in snapshot.nodes if total_bytes(node.total) >= _SMALLEST_PART_BYTES]

    def parts_of(node: Node) -> list[Node]:
        parts = [each for each in large if each.parent is node and each.step.how in ("attribute", "key", "inside")]
        is_mostly_those = sum(total_bytes(part.total) for part in parts) >= _MAIN_PART_SHARE * total_bytes(node.total)
        is_whole = not is_mostly_those or node.scope.kind == "cycle" or (node.facts and node.facts.family == "layer")
        return [node] if is_whole else [inner for part in parts for inner in parts_of(part)]

    found = [part for node in large if not node.parent and _is_worth_a_row(node) for part in parts_of(node)]
    found.sort(key=lambda node: -total_bytes(node.total))
    return [_row(number, node, node, snapshot) for number, node in enumerate(found[:most])]


def stored_by_ipython(code: UserCode) -> dict[str, int]:
    """By place, what only the last traceback and the cells' results hold."""
    with HeapSnapshot(code, _QUICK, get_ident(), with_garbage=False) as snapshot:
        snapshot.take()
        return _sum_by_place(n for n in snapshot.nodes if not n.parent and n.scope.kind in ("traceback", "output"))


def _largest(snapshot: HeapSnapshot, most: int) -> Top:
    roots = [node for node in snapshot.nodes if not node.parent]
    roots.sort(key=lambda node: (not any(":" in place for place in node.total), -total_bytes(node.total)))
    shown = [node for node in roots if _is_worth_a_row(node)]
    rows = [_row(n, _main_part(root, snapshot.nodes), root, snapshot) for n, root in enumerate(shown[:most])]
    taken = HeapSnapshotTaken(0, snapshot.walk.was_sampled, snapshot.walk.was_cut_short)
    return rows, HolderSize(0, 0, 0, _sum_by_place(roots), 0), taken


def _row(number: int, named: Node, sized: Node, snapshot: HeapSnapshot) -> tuple[Holder, HolderSize]:
    holder = holder_info(named, snapshot).record(number, snapshot.walk.code)
    return holder, HolderSize(0, number, round(named.items), bytes_by_place(sized.total), round(sized.total["graph"]))


def _sum_by_place(roots: Iterable[Node]) -> dict[str, int]:
    sizes = Counter[str]()
    for root in roots:
        sizes.update(bytes_by_place(root.total))
    return dict(sizes)


def _is_worth_a_row(root: Node) -> bool:
    if root.scope.kind == "cycle":
        return total_bytes(root.total) >= _USUAL_GARBAGE_BYTES
    return total_bytes(root.total) >= _SMALLEST_ROW_BYTES or bool(root.total["graph"] or root.total["figure"])


def _main_part(node: Node, nodes: list[Node]) -> Node:
    least = _MAIN_PART_SHARE * total_bytes(node.total)
    for other in nodes:
        is_named = other.step.how in ("attribute", "key", "inside") and not other.step.name.startswith("_")
        if other.parent is node and is_named and not node.scope.kind and total_bytes(other.total) >= least:
            node = other
    return node
