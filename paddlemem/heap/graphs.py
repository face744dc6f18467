"""Sizes the autograd graphs behind holders, by letting go of them in a copy of the process. No API gives their size."""

import gc
from collections.abc import Iterator, Sequence
from typing import Any

from paddlemem.heap import forked_copy, malloc
from paddlemem.heap.classes import is_module_namespace
from paddlemem.heap.paddle_objects import allocated_on_host
from paddlemem.heap.tree import Node, bytes_by_place
from paddlemem.heap.walk import Walk

# The program stands still for this long at most.
_DEADLINE_S = 1.0


def size_graphs(walk: Walk, holders: Sequence[Node]) -> list[int] | None:
    """The RAM behind each holder, in order, for as many as could be measured. None if no copy is safe now.

    A graph that two of them share counts for the later one.
    """
    if any(":" in place for node in walk.nodes if not node.parent for place in bytes_by_place(node.total)):
        return None  # a device is in use
    return forked_copy.run_in_copy(lambda: _let_go(walk, holders), len(holders), _DEADLINE_S)


def _let_go(walk: Walk, holders: Sequence[Node]) -> Iterator[int]:
    objects = walk.objects_by_node()
    for holder in holders:
        tensors = _graph_tensors(walk, holder, objects.get(id(holder), []))
        heap_bytes, tensor_bytes = malloc.used_bytes_wrapped(), allocated_on_host()
        forked_copy.call_on_each(walk.tensors.cls.detach_, tensors)  # their own data stays, and has been counted
        # The heap also has the graph's nodes, but its counters wrap at 4 GiB and are 0 under another malloc.
        freed_bytes = max(malloc.freed_since(heap_bytes), tensor_bytes - allocated_on_host(), 0)
        # Where the path itself goes through a sample, as `groups[*].losses` may, each owner stands for several.
        yield round(freed_bytes * holder.count / max(len(objects.get(id(holder), ())), 1))


def _graph_tensors(walk: Walk, holder: Node, starts: list[Any]) -> list[Any]:
    """All that the holder reaches and no other path has, whether or not the walk's sample had them."""
    waiting, met, tensors = list(starts), set(map(id, starts)), []
    while waiting:
        value = waiting.pop()
        family = walk.facts(value).family
        if family == "tensor" and walk.tensors.has_graph(value):
            tensors.append(value)
        if family in ("excluded", "class") or (family == "dict" and is_module_namespace(value)):
            continue
        for held in gc.get_referents(value):
            if id(held) not in met and walk.facts(held).family != "scalar":
                met.add(id(held))
                if (node := walk.node_of(held)) is None or node.is_within(holder):
                    waiting.append(held)
    return tensors
