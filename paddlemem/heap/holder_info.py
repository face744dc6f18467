"""What is known of a holder, as plain data, so that the user's objects can be let go before any code is read."""

from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, cast

from paddlemem.core.leak_kinds import kind_of
from paddlemem.core.leak_kinds.kind import Contents
from paddlemem.core.run.records import Holder
from paddlemem.core.run.user_code import RawFrame, UserCode
from paddlemem.core.run.written_names import computed_among
from paddlemem.heap.classes import ClassFacts, class_namespace, facts_of, instance_dict, is_users_module, module_file
from paddlemem.heap.snapshot import HeapSnapshot
from paddlemem.heap.tree import Node, Scope, Step, total_bytes
from paddlemem.heap.watch.route import Route, route_to

_NAMED = ("global", "local", "attribute", "inside")
_MOST_NUMBERS = 300
# These roots are named after a function, which is not itself the holder.
_ROOT_LABELS = {"thread": "Thread", "finished_loader": "Thread", "callback": "callback"}


@dataclass(frozen=True)
class Name:
    """One way in which code can refer to a holder."""

    how: str
    name: str
    keys: tuple[str | None, ...] = ()  # the subscripts that follow it; None for any
    function: str = ""
    owners: tuple[str, ...] = ()  # the classes of the object that has the attribute
    parent: str = ""  # the name of that object, or of a global's module
    file: str = ""  # a global's


@dataclass(frozen=True)
class HolderInfo:
    path: str
    function: str
    kind: str
    container: str
    content: str
    bound: int | None
    lifetime_s: float | None
    site: RawFrame | None
    names: tuple[Name, ...]
    words: tuple[str, ...]  # all names along the path
    files: tuple[str, ...]  # where the storing line most likely is
    numbers: dict[str, int]  # the whole numbers that a hand-written bound could name
    is_bare: bool  # one value, where others are containers
    route: Route | None  # None if it cannot be watched
    given_names: tuple[str, ...]  # those that a program can compute: of modules, globals, attributes and classes
    class_files: tuple[str, ...]

    def record(self, number: int, code: UserCode) -> Holder:
        """With no store site yet."""
        computed = computed_among(self.given_names, (*self.files, *self.class_files), code)
        names = self.path, self.function, self.kind, self.container, self.content
        return Holder(number, *names, self.bound, False, (), computed, self.lifetime_s)


def holder_info(node: Node, snapshot: HeapSnapshot, kind: str | None = None) -> HolderInfo:
    lineage = node.lineage()
    kind = kind or kind_of(_contents(node)).name
    owners = [facts for each in lineage if (facts := _owner_facts(each.owner))]
    classes = [*reversed(owners), *filter(None, [node.facts])]
    files = [module_file(module) for facts in classes for module, _ in facts.lineage[:3]]
    names = _names(lineage)
    if kind == "cycle":
        names = [Name("attribute", name, owners=_class_names(facts)) for facts, name in snapshot.cycle]
        files = [module_file(facts.lineage[0][0]) for facts, _ in snapshot.cycle]
    content = _main_content(node, snapshot.nodes)
    shown_classes = [each.facts.lineage[0] for each in (node, content) if each and each.facts]
    return HolderInfo(
        path=_shown_path(lineage, kind, snapshot),
        function=node.scope.function,
        kind=kind,
        container=node.facts.name if node.facts and not (node.step.how == "title" and node.scope.kind) else "",
        content=content.facts.name if content and content.facts else "",
        bound=node.bound,
        lifetime_s=node.lifetime_s,
        site=node.site or (content.site if content and kind == "program" else None),
        names=tuple(names),
        words=tuple(each.step.name for each in lineage if each.step.name),
        files=tuple(dict.fromkeys(filter(None, [*files, node.scope.file, *snapshot.files]))),
        numbers=_numbers(lineage),
        is_bare=not node.items,
        route=route_to(node, kind),
        class_files=tuple(module_file(module) for module, _ in shown_classes),
        given_names=(
            *filter(None, node.scope.prefix.split(".") if node.scope.kind != "library" else ()),
            *(each.step.name for each in lineage if each.step.how in ("global", "attribute")),
            *(name for _, name in snapshot.cycle if kind == "cycle"),
            *(name for module, name in shown_classes if is_users_module(module, snapshot.walk.code)),
        ),
    )


def _contents(node: Node) -> Contents:
    family, parent_family = (each.facts.family if each and each.facts else "" for each in (node, node.parent))
    return Contents(
        node.items, total_bytes(node.total), node.total, family, node.step.name, parent_family, node.scope.kind
    )


def _shown_path(lineage: list[Node], kind: str, snapshot: HeapSnapshot) -> str:
    if kind == "cycle" and snapshot.cycle:
        return " → ".join(f"{facts.name}.{name}" for facts, name in snapshot.cycle)
    while kind == "retrace" and len(lineage) > 1 and any(each.step.name.startswith("_") for each in lineage[1:]):
        lineage = lineage[:-1]  # the rest is Paddle's own
    root, path = lineage[0], lineage[-1].path
    label = _ROOT_LABELS.get(root.scope.kind)
    return f"{label}({root.path}){path[len(root.path) :]}" if label else path


def _main_content(node: Node, nodes: list[Node]) -> Node | None:
    children = [each for each in nodes if each.parent is node and each.step.how != "through"]
    return max(children, key=lambda child: total_bytes(child.total), default=None) if node.items else None


def _names(lineage: list[Node]) -> list[Name]:
    named = [index for index, each in enumerate(lineage) if each.step.how in _NAMED]
    if not named:
        return []
    last = lineage[named[-1]]
    below = [each.step for each in lineage[named[-1] + 1 :] if each.step.how != "through"]
    keys = tuple(step.name if step.how == "key" else None for step in below)
    parent = lineage[named[-2]].step.name if len(named) > 1 else last.scope.prefix[:-1].rpartition(".")[2]
    names = [replace(_name(last.step, last.scope, last.owner, keys), parent=parent)]
    if facts := lineage[-1].facts:
        names.append(Name("self", "self", owners=_class_names(facts)))  # for a subclass of a container
    for each in lineage[named[-1] :]:
        rest = keys[len(keys) - (len(lineage) - 1 - each.depth) :] if each is not lineage[-1] else ()
        names += [_name(step, scope, owner, rest) for step, scope, owner in each.aliases]
    return names


def _name(step: Step, scope: Scope, owner: object, keys: tuple[str | None, ...]) -> Name:
    facts = _owner_facts(owner)
    owners = _class_names(facts) if facts and facts.family != "function" else ()
    return Name(step.how, step.name, keys, scope.function if step.how == "local" else "", owners, file=scope.file)


def _owner_facts(owner: object) -> ClassFacts | None:
    """For a class, the facts of its instances, since its methods say `self` or `cls`."""
    if owner is None:
        return None
    return facts_of(cast(type, owner) if issubclass(type(owner), type) else type(owner), None)


def _class_names(facts: ClassFacts) -> tuple[str, ...]:
    return tuple(name for _, name in facts.lineage)


def _numbers(lineage: list[Node]) -> dict[str, int]:
    """By name, and for those in a settings object as `settings.name`."""
    namespaces = [lineage[0].scope.namespace or {}]
    for node in lineage[1:]:
        is_class = issubclass(type(node.owner), type)
        namespaces += [class_namespace(node.owner if is_class else type(node.owner)), _attributes_of(node.owner)]
    namespaces.append(instance_dict(lineage[-1].example) if lineage[-1].facts and lineage[-1].facts.has_dict else {})
    numbers = {}
    for name, value in (entry for namespace in namespaces for entry in _named_entries(namespace)):
        if type(value) is int or type(value) is bool:
            numbers[name] = int(value)
        else:
            numbers |= {
                f"{name}.{key}": held for key, held in _named_entries(_attributes_of(value)) if type(held) is int
            }
    return numbers


def _attributes_of(value: object) -> dict[Any, Any]:
    if issubclass(type(value), dict):
        return cast(dict[Any, Any], value)
    facts = facts_of(type(value), None)
    return instance_dict(value) if facts.family in ("other", "layer") and facts.has_dict and not facts.is_native else {}


def _named_entries(namespace: dict[Any, Any]) -> list[tuple[str, object]]:
    entries = list(islice(dict.items(namespace), _MOST_NUMBERS))
    return [(name, value) for name, value in entries if type(name) is str and not name.startswith("__")]
