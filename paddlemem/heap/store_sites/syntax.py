"""Lists what a source file does to each variable: adds to it, assigns it, takes from it or calls it."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from paddlemem.core import files

# A chain is an expression like `self.cache["a"]`, as its links. A key that is no constant text is None.
Link = tuple[Literal["name", "attribute", "key"], str | None]
Chain = tuple[Link, ...]
Function = ast.FunctionDef | ast.AsyncFunctionDef
Loop = ast.For | ast.AsyncFor | ast.While

_ADDING = {"append", "appendleft", "extend", "extendleft", "insert", "add", "update", "setdefault", "put", "put_nowait"}
_ADDING |= {"__setitem__", "write", "writelines", "frombytes"}
_REMOVING = {"pop", "popleft", "popitem", "remove", "discard", "clear", "truncate"}
_ADDING_TO_FIRST_ARGUMENT = {"heappush", "insort", "insort_left", "insort_right", "setattr"}
_LARGEST_SOURCE = 400_000
_ESCAPE = re.compile(r"\\(.)")
_MAGIC_LINE = re.compile(r"^(\s*)[%!].*", re.MULTILINE)


class Condition(NamedTuple):
    test: ast.expr | None  # None in an `except` clause
    holds: bool  # False in the `else` branch


@dataclass(frozen=True)
class Place:
    """What surrounds a statement."""

    functions: tuple[Function, ...] = ()
    class_name: str | None = None
    loops: tuple[Loop, ...] = ()
    conditions: tuple[Condition, ...] = ()

    @property
    def function(self) -> Function | None:
        return self.functions[-1] if self.functions else None


@dataclass(frozen=True)
class Use:
    action: Literal["add", "assign", "remove", "call", "statement"]  # the last is a call whose result is dropped
    chain: Chain
    node: ast.stmt | ast.expr
    value: ast.expr | None
    place: Place


@dataclass
class Module:
    file: str
    uses: list[Use] = field(default_factory=list)
    # By function: the names that it declares global or nonlocal.
    outer_names: dict[Function | None, set[str]] = field(default_factory=dict)

    def uses_in(self, function: Function | None) -> list[Use]:
        return [use for use in self.uses if use.place.function is function]


def read_source(file: str) -> str:
    return files.read_source(file)[:_LARGEST_SOURCE]


def parse(file: str, text: str) -> Module:
    """Code that does not parse has no uses."""
    # An invalid escape would warn on the user's screen, and silencing warnings is not safe among threads.
    text = _ESCAPE.sub(lambda match: match[0] if match[1] in "\\'\"" else "__", text)
    module = Module(file)
    for attempt in (text, _MAGIC_LINE.sub(r"\1pass", text)):
        try:
            _scan(ast.parse(attempt), Place(), module)
        except (SyntaxError, ValueError, RecursionError):
            continue
        break
    return module


def chain_of(node: ast.AST | None) -> Chain:
    """Empty for an expression that is no chain."""
    match node:
        case ast.Name():
            return (("name", node.id),)
        case ast.Call(func=ast.Name(id="super")):
            return (("name", "self"),)
        case ast.Attribute():
            return (*(chain_of(node.value) or (("name", None),)), ("attribute", node.attr))
        case ast.Subscript() if inner := chain_of(node.value):
            return (*inner, ("key", _text(node.slice)))
        case ast.Call(func=ast.Attribute(attr="setdefault" | "get", value=owner), args=[key, *_]) if chain_of(owner):
            return (*chain_of(owner), ("key", _text(key)))
    return ()


def chains_in(node: ast.AST | None) -> set[Chain]:
    return set(filter(None, map(chain_of, ast.walk(node)))) if node else set()


def last_name(chain: Chain) -> str | None:
    return next((name for how, name in reversed(chain) if how != "key"), None)


def _text(key: ast.expr) -> str | None:
    return key.value if isinstance(key, ast.Constant) and isinstance(key.value, str) else None


def _scan(node: ast.AST, place: Place, module: Module) -> None:
    functions, class_name, loops, conditions = place.functions, place.class_name, place.loops, place.conditions
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            place = Place((*functions, node), class_name)
        case ast.ClassDef():
            place = Place(functions, node.name)
        case ast.For() | ast.AsyncFor():
            place = Place(functions, class_name, (*loops, node), conditions)
        case ast.While():
            place = Place(functions, class_name, (*loops, node), (*conditions, Condition(node.test, True)))
        case ast.ExceptHandler():
            place = Place(functions, class_name, loops, (*conditions, Condition(None, True)))
        case ast.Global() | ast.Nonlocal():
            module.outer_names.setdefault(place.function, set()).update(node.names)
    module.uses += _uses_of(node, place)
    for child in ast.iter_child_nodes(node):
        if isinstance(node, ast.If) and child is not node.test:
            branch = Condition(node.test, child not in node.orelse)
            _scan(child, Place(functions, class_name, loops, (*conditions, branch)), module)
        else:
            _scan(child, place, module)


def _uses_of(node: ast.AST, place: Place) -> Iterator[Use]:
    match node:
        case ast.Assign():
            for target in node.targets:
                yield from _assignments(target, node, node.value, place)
        case ast.AugAssign() | ast.AnnAssign() if node.value:
            yield from _assignments(node.target, node, node.value, place)
        case ast.For():
            yield from _assignments(node.target, node, node.iter, place)
        case ast.Delete():
            yield from (
                Use("remove", chain_of(t)[:-1], node, None, place) for t in node.targets if len(chain_of(t)) > 1
            )
        case ast.Expr(value=ast.Call() as call):
            yield Use("statement", chain_of(call.func), node, call, place)
        case ast.Call() if called := chain_of(node.func):
            yield Use("call", called, node, node, place)
            name = last_name(called)
            if name in _ADDING_TO_FIRST_ARGUMENT and node.args:
                yield Use("add", chain_of(node.args[0]), node, node, place)
            elif name in _ADDING | _REMOVING and len(called) > 1:
                yield Use("add" if name in _ADDING else "remove", called[:-1], node, node, place)


def _assignments(target: ast.expr, node: ast.stmt, value: ast.expr, place: Place) -> Iterator[Use]:
    if isinstance(target, ast.Tuple | ast.List):
        values = value.elts if isinstance(value, ast.Tuple) and not isinstance(node, ast.For) else []
        for index, part in enumerate(target.elts):
            yield from _assignments(part, node, values[index] if len(values) == len(target.elts) else value, place)
    elif chain := chain_of(target):
        yield Use("assign", chain, node, value, place)
        if isinstance(target, ast.Subscript):
            yield Use("add", chain[:-1], node, value, place)
