"""Finds callbacks that only native code holds, as Paddle does those given to `Tensor.register_hook`."""

import functools
import gc
import inspect
import threading
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any

from paddlemem.heap.tracked import tracked_objects
from paddlemem.heap.walk import Walk

# Fewer callbacks of one name than this were registered on purpose.
_FEWEST = 8
# Each name makes the search for referrers longer.
_MOST_NAMES = 16
_THREAD_START = inspect.getattr_static(threading.Thread, "_bootstrap")


def held_by_native_code(walk: Walk) -> dict[str, list[Any]]:
    """By name, the user's callbacks that the walk has not met and that no Python object refers to."""
    classes = {id(FunctionType), id(MethodType), id(functools.partial), *walk.callable_classes}
    # By class too, or the function that partials call could stand for them, and they refer to it.
    groups: dict[tuple[str, int], list[Any]] = {}
    for each in list(tracked_objects(classes.__contains__)):
        is_wanted = type(each) is not FunctionType or walk.is_users(each.__code__.co_filename)
        # The interpreter holds this for each thread, which is a holder of its own.
        if is_wanted and not walk.has_met(each) and function_of(each) is not _THREAD_START:
            groups.setdefault((_name_of(walk, each), id(type(each))), []).append(each)
    names = sorted((name for name in groups if len(groups[name]) >= _FEWEST), key=lambda name: -len(groups[name]))
    examples = tuple(groups[name][len(groups[name]) // 2] for name in names[:_MOST_NAMES])
    ours = {id(examples), *map(id, groups.values())}
    referrers = [each for each in gc.get_referrers(*examples) if id(each) not in ours] if examples else []
    referred_to = set(map(id, examples)).intersection(map(id, gc.get_referents(*referrers)))
    found: dict[str, list[Any]] = {}
    for name, example in zip(names, examples, strict=False):
        if id(example) not in referred_to:
            found.setdefault(name[0], []).extend(groups[name])
    return found


def function_of(callback: Any) -> Any:
    """What a method or a partial calls."""
    while type(callback) is MethodType or type(callback) is functools.partial:
        callback = callback.__func__ if type(callback) is MethodType else callback.func
    return callback


def _name_of(walk: Walk, callback: Any) -> str:
    function = function_of(callback)
    if type(function) is FunctionType:
        return function.__qualname__
    return function.__name__ if type(function) is BuiltinFunctionType else walk.facts(function).name
