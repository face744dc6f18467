"""The way from a root to a holder, as plain data."""

from dataclasses import dataclass

from paddlemem.heap.tree import Node, Step, total_bytes

# Nothing that a line changes can be read for these, or their line is already known. Compiling, which is what makes a
# retrace, runs a million lines.
_NOT_WATCHED = {"cycle", "copy_on_write", "allocator", "onednn", "output", "traceback", "program", "retrace"}
_NOT_WATCHED |= {"loader", "finished_loader"}


@dataclass(frozen=True)
class Route:
    steps: tuple[Step, ...]  # the first names the root
    scope_kind: str = ""
    module: str = ""  # a global's
    namespace_id: int = 0  # a global's, since `%run` and `exec` have namespaces that are no module's
    function: str = ""  # a local's
    file: str = ""
    item_bytes: float = 0.0  # the mean; zero for one value
    container: str = ""  # the name of its class
    is_graph: bool = False


def route_to(node: Node, kind: str) -> Route | None:
    if kind in _NOT_WATCHED:
        return None
    scope, namespace = node.scope, node.scope.namespace or {}
    module = namespace.get("__name__")
    return Route(
        steps=tuple(each.step for each in node.lineage()),
        scope_kind=scope.kind,
        module=module if type(module) is str else "",
        namespace_id=id(namespace),
        function=scope.function,
        file=scope.file,
        item_bytes=total_bytes(node.total) / node.items if node.items else 0.0,
        container=node.facts.name if node.facts else "",
        is_graph=kind == "graph",
    )
