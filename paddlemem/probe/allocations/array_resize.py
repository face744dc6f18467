"""Lets `ndarray.resize` work while a profile or trace function is set.

NumPy refuses to resize an array that has a second owner, which it tells by the reference count. `array.resize(n)`
normally makes no bound method. Under a profiler, Python before 3.12 makes one to report the call, while the array is
still on its stack, and NumPy counts both. A method that is bound at the look-up takes the array's place on the stack,
so the count is the usual one, and an array that does have a second owner is still refused.
"""

import ctypes
import functools
import gc
import sys
from types import MethodDescriptorType, ModuleType
from typing import Any

from paddlemem.probe.patches import Patches


def install(patches: Patches) -> None:
    """For the whole run, since a window may open between the look-up and the call."""
    if sys.version_info < (3, 12):
        patches.when_imported("numpy", lambda numpy: _patch(patches, numpy))


def _patch(patches: Patches, numpy: ModuleType) -> None:
    array_type = vars(numpy).get("ndarray")
    if isinstance(array_type, type) and type(vars(array_type).get("resize")) is MethodDescriptorType:
        patches.replace(_Writable(array_type), "resize", _BoundAtLookUp)


class _BoundAtLookUp:
    def __init__(self, method: MethodDescriptorType) -> None:
        self._method = method
        # For `ndarray.resize(array, n)`. The profiler is not told of a call that `partial` makes.
        self._unbound = functools.update_wrapper(functools.partial(method), method)

    def __get__(self, array: object, owner: type | None = None) -> Any:
        return self._unbound if array is None else self._method.__get__(array)


class _Writable:
    """Has the attributes of a built-in type, which itself refuses `setattr`."""

    __slots__ = ("__dict__", "_type")
    _type: "ctypes.py_object[type]"

    def __init__(self, built_in: type) -> None:
        (namespace,) = gc.get_referents(vars(built_in))
        object.__setattr__(self, "__dict__", namespace)
        object.__setattr__(self, "_type", ctypes.py_object(built_in))

    def __setattr__(self, name: str, value: object) -> None:
        # Python's caches borrow the old value, so it must live until they are cleared.
        old, vars(self)[name] = vars(self)[name], value
        ctypes.pythonapi.PyType_Modified(self._type)
        del old
