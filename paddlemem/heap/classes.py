"""Sorts classes into the families that a walk knows, without calling a metaclass or a descriptor of the user's."""

import ctypes
import sys
from collections.abc import Callable
from dataclasses import dataclass
from types import BuiltinFunctionType, MemberDescriptorType, MethodDescriptorType, ModuleType
from typing import Any

from paddlemem.core.leak_kinds import KINDS
from paddlemem.core.run.user_code import UserCode

# By the first class in the resolution order that is listed here.
_FAMILIES = {
    name: family
    for family, names in {
        "scalar": "builtins.int builtins.float builtins.complex builtins.str builtins.bytes builtins.NoneType "
        "numpy.generic",
        "list": "builtins.list",
        "tuple": "builtins.tuple",
        "dict": "builtins.dict",
        "set": "builtins.set builtins.frozenset",
        "deque": "collections.deque",
        "queue": "queue.Queue asyncio.queues.Queue",
        "simple_queue": "_queue.SimpleQueue",
        "lru": "functools._lru_cache_wrapper",
        "function": "builtins.function",
        "method": "builtins.method",
        "class": "builtins.type",
        "frame": "builtins.frame",
        "traceback": "builtins.traceback",
        "generator": "builtins.generator builtins.coroutine",
        "exception": "builtins.BaseException",
        "thread": "threading.Thread",
        "array": "numpy.ndarray",
        "text_buffer": "_io.StringIO",
        "pixels": "builtins.ImagingCore",
        "c_library": "ctypes.CDLL",
        "c_array": "_ctypes.Array",
        "shared_memory": "multiprocessing.shared_memory.SharedMemory",
        "layer": "paddle.nn.layer.layers.Layer",
        "program": "paddle.base.framework.Program paddle.base.libpaddle.pir.Program",
        "traces": "paddle.jit.dy2static.program_translator.ProgramCache",
        # Each of these leads to everything else.
        "excluded": "builtins.module builtins.code asyncio.events.AbstractEventLoop logging.Manager "
        "paddle.base.framework.Block paddle.base.framework.Variable",
    }.items()
    for name in names.split()
} | {name: kind.name for kind in KINDS for name in kind.classes}
_EXCLUDED_PACKAGES = {"paddlemem", "IPython", "ipykernel", "jupyter_client", "zmq", "tornado", "debugpy", "memray"}
# Their objects hold nothing beyond what they report.
_TRANSPARENT_PACKAGES = {"builtins", "collections", "datetime", "decimal", "functools", "numpy", "weakref", "_thread"}

_of_type = vars(type)
_namespace_of_module = vars(ModuleType)["__dict__"].__get__
# A class may replace `__dict__` with a property, and a proxy forwards it.
_generic_dict = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object, ctypes.c_void_p)(
    ("PyObject_GenericGetDict", ctypes.pythonapi)
)


@dataclass(frozen=True)
class ClassFacts:
    name: str
    family: str
    base: Any  # the class that gave the family; its methods are safe to call on the object
    lineage: tuple[tuple[str, str], ...]  # module and name of each class in the resolution order
    has_dict: bool
    slots: tuple[tuple[str, MemberDescriptorType], ...]
    size_of: Callable[[Any], int]
    is_native: bool  # from an extension, so it may hold memory that it does not report


def facts_of(cls: type, tensor_class: type | None) -> ClassFacts:
    order = _of_type["__mro__"].__get__(cls)
    lineage = tuple((module_name_of(each), _of_type["__name__"].__get__(each)) for each in order)
    families = [
        "tensor" if c is tensor_class else _FAMILIES.get(".".join(n)) for c, n in zip(order, lineage, strict=True)
    ]
    family, base = next(((f, c) for f, c in zip(families, order, strict=True) if f), ("other", object))
    packages = [module.partition(".")[0] for module, _ in lineage]
    namespaces = [class_namespace(each) for each in order]
    sizers = (namespace.get("__sizeof__") for namespace in namespaces)
    return ClassFacts(
        name=lineage[0][1],
        family="excluded" if packages[0] in _EXCLUDED_PACKAGES else family,
        base=base,
        lineage=lineage,
        has_dict=bool(_of_type["__dictoffset__"].__get__(cls)),
        slots=tuple(
            (name, slot)
            for namespace in namespaces
            if "__slots__" in namespace
            for name, slot in namespace.items()
            if type(slot) is MemberDescriptorType
        ),
        size_of=next(sizer for sizer in sizers if type(sizer) is MethodDescriptorType),
        is_native=any(
            type(namespace.get("__new__")) is BuiltinFunctionType and package not in _TRANSPARENT_PACKAGES
            for namespace, package in zip(namespaces, packages, strict=True)
        ),
    )


def has_plain_sizeof(cls: type) -> bool:
    """Whether `sys.getsizeof` runs no Python code for its instances."""
    namespaces = (_of_type["__dict__"].__get__(each) for each in _of_type["__mro__"].__get__(cls))
    return type(next(each["__sizeof__"] for each in namespaces if "__sizeof__" in each)) is MethodDescriptorType


def class_namespace(cls: type) -> dict[str, Any]:
    return dict(_of_type["__dict__"].__get__(cls))


def module_name_of(cls: type) -> str:
    try:
        name = _of_type["__module__"].__get__(cls)
    except AttributeError:
        return ""
    return name if type(name) is str else ""


def instance_dict(instance: object) -> dict[Any, Any]:
    try:
        return _generic_dict(ctypes.py_object(instance), None)  # type: ignore[no-any-return]
    except AttributeError:
        return {}


def module_namespace(module: object) -> dict[str, Any]:
    """Asking a lazy module for its `__dict__` would import it."""
    return _namespace_of_module(module) if issubclass(type(module), ModuleType) else {}


def is_module_namespace(table: dict[Any, Any]) -> bool:
    """Or that of code from `exec`. Either leads to everything else."""
    has = dict.__contains__
    return has(table, "__builtins__") or (has(table, "__spec__") and has(table, "__name__"))


def module_file(name: str) -> str:
    file = module_namespace(sys.modules.get(name)).get("__file__")
    return file if type(file) is str else ""


def is_users_module(name: str, code: UserCode) -> bool:
    return name == "__main__" or code.has(module_file(name))
