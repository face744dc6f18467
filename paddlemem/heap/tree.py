"""The result of a walk: a tree of paths, where one node stands for all the objects that its path leads to."""

from typing import Any, Literal, NamedTuple

from paddlemem.core.leak_kinds import KINDS
from paddlemem.core.run.user_code import RawFrame
from paddlemem.core.unpatched import json
from paddlemem.heap.classes import ClassFacts

_NATIVE = frozenset(kind.name for kind in KINDS if kind.is_native)
# Beside bytes by place, a node counts these. "shm" is a place as well as a kind.
_COUNTS = frozenset((*(kind.name for kind in KINDS), "objects", "viewed", "retained")) - {"shm"}
_LONGEST_KEY = 40


class Counts(dict[str, float]):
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
        # By id, the objects to visit, how many references each stands for, and how many times it was met.
        self.waiting: dict[int, tuple[Any, float, int]] = {}
        self.container: int = parent.container if parent else 0  # the id of the topmost node of many objects above it
        self.children = self.visited = 0
        self.count = 0.0  # of the objects that this path leads to
        self.items = 0.0
        self.own = Counts()
        self.total = self.own  # with all that is below, once the walk is summed
        self.facts: ClassFacts | None = None
        self.example: Any = None
        self.owner: Any = None  # the first object in which this step was found
        self.bound: int | None = None
        self.lifetime_s: float | None = None
        self.site: RawFrame | None = None
        self.aliases: tuple[tuple[Step, Scope, Any], ...] = ()

    @property
    def key(self) -> tuple[str, str, int]:
        """The same from one heap snapshot to the next. A title may be the name of a global too."""
        return self.scope.function or self.scope.kind, self.path, self.depth

    def is_within(self, other: "Node") -> bool:
        return self is other or (self.parent is not None and self.parent.is_within(other))

    def lineage(self) -> list["Node"]:
        """From the root down to this node."""
        return [*(self.parent.lineage() if self.parent else []), self]


def bytes_by_place(counts: Counts) -> dict[str, int]:
    return {place: round(size) for place, size in counts.items() if place not in _COUNTS and size >= 1}


def total_bytes(counts: Counts) -> float:
    return sum(size for place, size in counts.items() if place not in _COUNTS)


def unsized_count(counts: Counts) -> int:
    return round(sum(count for name, count in counts.items() if name in _NATIVE))


def add_up(nodes: list[Node]) -> None:
    """`nodes` has parents before their children."""
    for node in nodes:
        node.total = Counts(node.own) if node.children else node.own
    for node in reversed(nodes):
        if node.parent:
            for name, value in node.total.items():
                node.parent.total[name] += value
