"""oneDNN's cache of kernels, which has one for each op and input shape."""

import ctypes
import functools
from collections.abc import Iterator
from typing import Any

from paddlemem.core.unpatched import os
from paddlemem.heap import forked_copy, malloc
from paddlemem.heap.classes import module_file
from paddlemem.heap.gil_hold import GilHold

_FUNCTIONS = (
    "_ZN4dnnl4impl24get_primitive_cache_sizeEPi",
    "dnnl_get_primitive_cache_capacity",
    "dnnl_set_primitive_cache_capacity",
)
# The program stands still for this long at most.
_DEADLINE_S = 0.5


def onednn_cache() -> tuple[int, int] | None:
    """The number of kernels that it has, and the most that it will."""
    size, capacity = ctypes.c_int(), ctypes.c_int()
    if not (functions := _functions(module_file("paddle"))):
        return None
    for function, result in zip(functions, (size, capacity), strict=False):
        function(ctypes.byref(result))
    return size.value, capacity.value


def size_onednn_cache() -> int | None:
    """Its part on the heap, by emptying it in a copy of the process. None if that cannot be done now."""
    set_capacity = _functions(module_file("paddle"))[-1]

    def empty() -> Iterator[int]:
        used_bytes = malloc.used_bytes_wrapped()
        set_capacity(0)
        yield malloc.freed_since(used_bytes)

    hold = GilHold("oneDNN's cache", _DEADLINE_S)
    try:
        hold.begin()
        return next(iter(forked_copy.run_in_copy(empty, 1, _DEADLINE_S) or ()), None)
    finally:
        hold.end()


@functools.cache
def _functions(paddle_file: str) -> tuple[Any, ...]:
    path = os.path.join(os.path.dirname(paddle_file), "libs", "libdnnl.so.3")
    try:
        library = ctypes.PyDLL(path, os.RTLD_NOLOAD | os.RTLD_LAZY)
        return tuple(library[name] for name in _FUNCTIONS)
    except (OSError, AttributeError):
        return ()
