"""What holds memory now, by variable."""

import threading
from collections import Counter

from paddlemem.census.clues import clue_for
from paddlemem.census.take import Census
from paddlemem.census.tree import Node, bytes_by_place, total_bytes
from paddlemem.census.walk import Budget
from paddlemem.run.code import UserCode
from paddlemem.run.records import CensusTaken, Holder, HolderSize

Top = tuple[list[tuple[Holder, HolderSize]], HolderSize, CensusTaken]

_THOROUGH = Budget(objects=300_000, sample=20_000, seconds=8.0)
# Memory has just run out.
_QUICK = Budget(objects=20_000, sample=200, seconds=2.0)
# A variable is shown as the path to one of its parts, if that is nearly all of it.
_MAIN_PART_SHARE = 0.9
_SMALLEST_ROW_BYTES = 64 * 2**10
_USUAL_GARBAGE_BYTES = 4 * 2**20


def top_holders(code: UserCode, most: int) -> Top:
    """The largest holders, with those on devices first; the sum of all; and how thorough the census was."""
    with Census(code, _THOROUGH, threading.get_ident(), with_garbage=True) as census:
        census.take()
        return _largest(census, most)


def stored_by_ipython(code: UserCode) -> dict[str, int]:
    """By place, what only the last traceback and the cells' results hold."""
    sizes = Counter[str]()
    with Census(code, _QUICK, threading.get_ident(), with_garbage=False) as census:
        census.take()
        for root in census.nodes:
            if not root.parent and root.scope.kind in ("traceback", "output"):
                sizes.update(bytes_by_place(root.total))
    return sizes


def _largest(census: Census, most: int) -> Top:
    roots = [node for node in census.nodes if not node.parent]
    roots.sort(key=lambda node: (not any(":" in place for place in node.total), -total_bytes(node.total)))
    shown = [node for node in roots if _is_worth_a_row(node)]
    rows = []
    for number, root in enumerate(shown[:most]):
        node = _main_part(root, census.nodes)
        clue = clue_for(node, census)
        holder = Holder(
            number, clue.path, clue.function, clue.kind, clue.container, clue.content, clue.bound, False, ()
        )
        rows.append(
            (holder, HolderSize(0, number, round(node.items), bytes_by_place(root.total), round(root.total["graph"])))
        )
    totals: dict[str, int] = {}
    for root in roots:
        for place, size in bytes_by_place(root.total).items():
            totals[place] = totals.get(place, 0) + size
    return rows, HolderSize(0, 0, 0, totals, 0), CensusTaken(0, census.walk.was_sampled, census.walk.was_cut_short)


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
