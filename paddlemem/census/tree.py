"""The result of a walk: a tree of paths, where one node stands for all the objects that its path leads to."""

import json
from typing import Any, Literal, NamedTuple

from paddlemem.census.classes import ClassFacts
from paddlemem.run.code import RawFrame

# Beside bytes by place, a tally counts things. These hold native memory that cannot be sized from Python.
UNSIZED = ("graph", "loader", "thread", "figure", "program", "retrace", "onednn", "allocator", "extension")
_COUNTS = frozenset((*UNSIZED, "objects", "exception", "viewed", "pinned"))
_LONGEST_KEY = 40


class Tally(dict[str, float]):
    def __missing__(self, name: str) -> float:
        return 0.0


class Step(NamedTuple):
    """One step of a path. A `title` is a root that no variable names, and `through` is not shown."""

    how: Literal["global", "local", "title", "attribute", "key", "index", "any", "inside", "through"]
    name: str = ""

    def __str__(self) -> str:
        if self.how == "key":
            return f"[{json.dumps(self.name[:_LONGEST_KEY], ensure_ascii=False)}]"
        forms = {"attribute": ".{}", "index": "[{}]", "any": "[*]", "inside": ".<{}>", "through": ""}
        return forms.get(self.how, "{}").format(self.name)


ANY, THROUGH = Step("any"), Step("through")


class Scope(NamedTuple):
    """Where a root was found."""

    prefix: str = ""  # a module's name and a dot
    function: str = ""
    file: str = ""
    namespace: dict[str, Any] | None = None
    kind: str = ""  # for a root that explains itself, such as IPython's outputs


class Node:
    """Points only towards its root, so that a tree is freed at once, and the user's objects with it."""

    def __init__(self, parent: "Node | None", step: Step, scope: Scope) -> None:
        self.parent, self.step, self.scope = parent, step, scope
        self.path: str = (parent.path if parent else scope.prefix) + str(step)
        self.depth: int = parent.depth + 1 if parent else 0
        # Paths through private attributes are taken last, so that an object goes to the name that the user knows.
        self.distance: int = (parent.distance if parent else 0) + (20 if step.name.startswith("_") else 1)
        self.waiting: list[tuple[Any, float]] = []  # objects to visit, and how many each stands for
        self.children = self.visited = 0
        self.items = 0.0
        self.own = Tally()
        self.total = self.own  # with all that is below, once the walk is summed
        self.facts: ClassFacts | None = None
        self.example: Any = None
        self.owner: Any = None  # the first object in which this step was found
        self.bound: int | None = None
        self.site: RawFrame | None = None
        self.aliases: tuple[tuple[Step, Scope, Any], ...] = ()

    @property
    def key(self) -> tuple[str, str, int]:
        """The same from one census to the next."""
        return self.scope.function, self.path, self.depth

    def lineage(self) -> list["Node"]:
        """From the root down to this node."""
        return [*(self.parent.lineage() if self.parent else []), self]


def bytes_by_place(tally: Tally) -> dict[str, int]:
    return {place: round(size) for place, size in tally.items() if place not in _COUNTS and size >= 1}


def total_bytes(tally: Tally) -> float:
    return sum(size for place, size in tally.items() if place not in _COUNTS)


def unsized_count(tally: Tally) -> int:
    return round(sum(count for name, count in tally.items() if name in UNSIZED))


def add_up(nodes: list[Node]) -> None:
    """`nodes` has parents before their children."""
    for node in nodes:
        node.total = Tally(node.own) if node.children else node.own
    for node in reversed(nodes):
        if node.parent:
            for name, value in node.total.items():
                node.parent.total[name] += value
