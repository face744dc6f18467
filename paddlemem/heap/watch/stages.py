"""Turns each step of a path into calls of built-in classes' own methods.

Such a method runs none of the user's code, and refuses an object of another class. Chained with `map`, the calls
also follow a whole path without giving up the GIL, so no other thread sees the references that they take.
"""

import array
import functools
import gc
import io
import operator
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, compress, repeat, tee
from queue import SimpleQueue
from types import (
    AsyncGeneratorType,
    CellType,
    CoroutineType,
    FunctionType,
    GeneratorType,
    GetSetDescriptorType,
    MappingProxyType,
    MemberDescriptorType,
)
from typing import Any, Literal, NamedTuple

from paddlemem.heap.classes import class_namespace, instance_dict, module_namespace
from paddlemem.heap.tree import Step
from paddlemem.heap.watch.variables import value_of

Unit = Literal["items", "bytes", "position", "identity"]

_LAYER_PARTS = ("_sub_layers", "_parameters", "_buffers")
_SEQUENCES = (list, tuple, deque, set, frozenset)
_FRAME_OF = {GeneratorType: "gi_frame", CoroutineType: "cr_frame", AsyncGeneratorType: "ag_frame"}
_LRU_CACHE: Any = type(functools.cache(len))
# An object with more attributes than this is used as a table.
_MOST_ATTRIBUTES = 400
_mro_of = vars(type)["__mro__"].__get__


class Stage(NamedTuple):
    takes: type
    call: tuple[Any, ...]  # a function, and the arguments that follow its first
    fans_out: bool = False  # it returns many objects, each of which goes on to the next stage


def follow(stages: Sequence[Stage], values: Iterable[Any]) -> Iterator[Any]:
    """Lazily. Among many objects, those of another class are left out; a single one raises."""
    is_many, found = False, iter(values)
    for takes, (function, *arguments), fans_out in stages:
        if is_many:
            found, copies = tee(found)
            found = compress(found, map(type.__subclasscheck__, repeat(takes), map(type, copies)))
        found = map(function, found, *map(repeat, arguments))
        if fans_out:
            is_many, found = True, chain.from_iterable(found)
    return found


def stages_for(step: Step, owner: object) -> list[Stage] | None:
    """None if this owner has no such step, or it cannot be taken safely."""
    cls = type(owner)
    if inner := _queue_contents(owner) if step.how != "attribute" else None:
        rest = stages_for(step, next(follow(inner, [owner])))
        return [*inner, *rest] if rest else None
    match step.how:
        case "attribute":
            return _attribute(owner, step.name)
        case "key" if issubclass(cls, dict):
            return [Stage(dict, (dict.get, step.name))]
        case "index" if issubclass(cls, tuple):
            return [Stage(tuple, (tuple.__getitem__, int(step.name)))]
        case "any":
            return _items(owner)
        case "inside":
            return _variable(owner, step.name)
        case "through" if not issubclass(cls, dict):
            return [Stage(cls, (gc.get_referents,), fans_out=True)]
    return None


def size_of_class(cls: type) -> tuple[list[Stage], Unit] | None:
    """For objects whose class is enough to go by. An array must not be looked at more closely: it may be resized."""
    ndarray = module_namespace(sys.modules.get("numpy")).get("ndarray")
    if ndarray and issubclass(cls, ndarray):
        return [Stage(ndarray, (ndarray.nbytes.__get__,))], "bytes"
    for base in (*_SEQUENCES, dict, str, bytes, bytearray, array.array):
        if issubclass(cls, base):
            return [Stage(base, (base.__len__,))], "items" if base in (*_SEQUENCES, dict) else "bytes"
    for stream in (io.BytesIO, io.StringIO):
        if issubclass(cls, stream):
            return [Stage(stream, (stream.tell,))], "position"
    if issubclass(cls, SimpleQueue):
        return [Stage(SimpleQueue, (SimpleQueue.qsize,))], "items"
    if cls is _LRU_CACHE:
        return [Stage(cls, (cls.cache_info,)), Stage(tuple, (tuple.__getitem__, 3))], "items"
    return None


def contents_of(owner: object) -> list[Stage] | None:
    """The way to the container in which a queue, a layer or a table of attributes has its items."""
    if inner := _queue_contents(owner):
        return inner
    namespace, attributes = _namespace(type(owner)), instance_dict(owner)
    if namespace and dict.__contains__(attributes, "_sub_layers"):
        part = max(_LAYER_PARTS, key=lambda name: dict.__len__(dict.get(attributes, name, {})))
        return [*namespace, Stage(dict, (dict.get, part))]
    return namespace if dict.__len__(attributes) > _MOST_ATTRIBUTES else None


def _queue_contents(owner: object) -> list[Stage] | None:
    for module, name in (("queue", "queue"), ("asyncio.queues", "_queue")):
        queue = module_namespace(sys.modules.get(module)).get("Queue")
        if queue and type.__subclasscheck__(queue, type(owner)):
            return _attribute(owner, name)
    return None


def _namespace(cls: type) -> list[Stage] | None:
    """By the descriptor that Python made, which a subclass may have hidden behind a property."""
    for base in reversed(_mro_of(cls)):
        descriptor = class_namespace(base).get("__dict__")
        if type(descriptor) is GetSetDescriptorType or type(descriptor) is MemberDescriptorType:
            return [Stage(base, (descriptor.__get__,))]
    return None


def _attribute(owner: object, name: str) -> list[Stage] | None:
    cls = type(owner)
    if issubclass(cls, type):
        return [Stage(type, (vars(type)["__dict__"].__get__,)), Stage(MappingProxyType, (MappingProxyType.get, name))]
    for base in _mro_of(cls):
        if type(slot := class_namespace(base).get(name)) is MemberDescriptorType:
            return [Stage(base, (slot.__get__,))]
    if namespace := _namespace(cls):
        attributes = instance_dict(owner)
        if dict.__contains__(attributes, name):
            return [*namespace, Stage(dict, (dict.get, name))]
        for part in _LAYER_PARTS:
            table: Any = dict.get(attributes, part)
            if issubclass(type(table), dict) and dict.__contains__(table, name):
                return [*namespace, Stage(dict, (dict.get, part)), Stage(dict, (dict.get, name))]
    return None


def _items(owner: object) -> list[Stage] | None:
    values = Stage(dict, (dict.values,), fans_out=True)
    if issubclass(type(owner), dict):
        return [values]
    for base in _SEQUENCES:
        if issubclass(type(owner), base):
            return [Stage(base, (base.__iter__,), fans_out=True)]
    inner = contents_of(owner)
    return [*inner, values] if inner else None


def _variable(owner: Any, name: str) -> list[Stage] | None:
    """A variable of a closure or a generator, or an argument's default."""
    cls = type(owner)
    for generator, attribute in _FRAME_OF.items():
        if cls is generator:
            return [Stage(cls, (vars(cls)[attribute].__get__,)), Stage(object, (value_of, name))]
    if cls is not FunctionType:
        return None
    code = owner.__code__
    arguments = code.co_varnames[: code.co_argcount]

    def member(attribute: str) -> Stage:
        return Stage(FunctionType, (vars(FunctionType)[attribute].__get__,))

    if name in code.co_freevars:
        cell = Stage(tuple, (operator.getitem, code.co_freevars.index(name)))
        return [member("__closure__"), cell, Stage(CellType, (vars(CellType)["cell_contents"].__get__,))]
    if name in arguments:
        return [member("__defaults__"), Stage(tuple, (tuple.__getitem__, arguments.index(name) - len(arguments)))]
    return [member("__kwdefaults__"), Stage(dict, (dict.get, name))] if name in (owner.__kwdefaults__ or ()) else None
