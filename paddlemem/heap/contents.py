"""What each family of objects holds. Only methods of built-in base classes are called, each in one atomic step."""

import bisect
import ctypes
import gc
import io
import math
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable
from itertools import islice
from types import CoroutineType, FunctionType
from typing import Any

from paddlemem.core.leak_kinds import KINDS
from paddlemem.core.run.user_code import OWN_FOLDER
from paddlemem.heap import frames
from paddlemem.heap.classes import ClassFacts, class_namespace, instance_dict, module_file, module_name_of
from paddlemem.heap.paddle_objects import TENSOR_BYTES, program_ops
from paddlemem.heap.sampling import spread
from paddlemem.heap.tree import ANY, THROUGH, Node, Step
from paddlemem.heap.walk import Walk

ALLOCATORS = frozenset(("malloc", "calloc", "realloc", "aligned_alloc", "posix_memalign", "memalign", "valloc"))
_MOST_NAMED_KEYS = 32
_MOST_ATTRIBUTES = 400
_LONGEST_RECORD = 8
_HEADER_BYTES = _ALIGNMENT = 16
_TENSOR_ALIGNMENT = 4096
_LAYER_PARTS = ("_sub_layers", "_parameters", "_buffers")
_WITHOUT_ATTRIBUTES = {"scalar", "tensor", "class", "function", "layer", "queue", "lru", "program", "traces", "figure"}


def visit(walk: Walk, node: Node, value: Any, weight: float) -> None:
    facts = walk.facts(value)
    if facts.family == "excluded":
        return
    node.own["objects"] += weight
    try:
        if facts.family == "scalar":  # which has no header for the collector
            node.own["host"] += weight * math.ceil(facts.size_of(value) / _ALIGNMENT) * _ALIGNMENT
        elif facts.family != "array":
            node.own["host"] += weight * (facts.size_of(value) + _HEADER_BYTES)
        if contents := _CONTENTS.get(facts.family):
            contents(walk, node, value, weight)
        if facts.family not in _WITHOUT_ATTRIBUTES:
            _attributes(walk, node, value, facts, weight)
    except (RuntimeError, ValueError, TypeError, LookupError, AttributeError, OSError):
        # It changed under another thread, is half built, or is closed. The rest of the heap snapshot stands.
        walk.was_cut_short |= facts.family in ("dict", "set", "deque")


def follow_variables(walk: Walk, node: Node, variables: dict[str, Any], weight: float) -> None:
    for name, value in variables.items():
        walk.follow(node, Step("inside", name), value, weight)


def _attributes(walk: Walk, node: Node, value: Any, facts: ClassFacts, weight: float) -> None:
    if facts.has_dict and walk.exclude(namespace := instance_dict(value)):
        node.own["host"] += weight * dict.__sizeof__(namespace)
        if dict.__len__(namespace) > _MOST_ATTRIBUTES:
            _entries(walk, node, namespace, weight)
        else:
            _named(walk, node, list(dict.items(namespace)), weight)
    for name, slot in facts.slots:
        try:
            walk.follow(node, Step("attribute", name), slot.__get__(value), weight)
        except AttributeError:
            continue


def _named(walk: Walk, node: Node, attributes: Iterable[tuple[object, object]], weight: float) -> None:
    for name, value in attributes:
        if type(name) is str:
            # A Sequential's layers are like one another.
            walk.follow(node, ANY if name.isdigit() else Step("attribute", name), value, weight)


def _sequence(walk: Walk, node: Node, value: Any, weight: float) -> None:
    base = walk.facts(value).base
    count = base.__len__(value)
    if base is list and count > _LONGEST_RECORD and (filled := _filled_slots(value, count)) < count:
        _add_bound(node, count, weight)
        count = filled
    sample = [base.__getitem__(value, index) for index in spread(count, walk.sample_size)]
    if base is tuple and count <= _LONGEST_RECORD:
        node.items += weight * count
        for index, item in enumerate(sample):
            walk.follow(node, Step("index", str(index)), item, weight)
    else:
        walk.follow_sample(node, sample, count, weight, islice(base.__iter__(value), count))


def _filled_slots(slots: list[Any], count: int) -> int:
    """How much of a `[None] * n` has been filled from the front; `count` for any other list."""
    filled = bisect.bisect(range(count), False, key=lambda index: list.__getitem__(slots, index) is None)
    if count - filled <= _LONGEST_RECORD:
        return count
    is_in_order = all((list.__getitem__(slots, index) is None) == (index >= filled) for index in spread(count, 32))
    return filled if is_in_order else count


def _ends(forward: Iterable[Any], backward: Iterable[Any], count: int, most: int) -> list[Any]:
    """Reaching the middle would touch every item, and in a forked worker copy its page."""
    if count <= most:
        return list(islice(forward, most))
    return [*islice(forward, most // 2), *islice(backward, most // 2)]


def _entries(walk: Walk, node: Node, value: Any, weight: float) -> None:
    if dict.__contains__(value, "__spec__") and dict.__contains__(value, "__name__"):
        return  # a module's namespace
    count = dict.__len__(value)
    most = _MOST_NAMED_KEYS if count <= _MOST_NAMED_KEYS else walk.sample_size
    entries = _ends(dict.items(value), reversed(dict.items(value)), count, most)
    if count <= _MOST_NAMED_KEYS and all(type(key) is str for key, _ in entries):
        node.items += weight * count
        for key, item in entries:
            walk.follow(node, Step("key", key), item, weight)
    else:
        _pairs(walk, node, entries, count, weight, dict.values(value))


def _pairs(
    walk: Walk, node: Node, entries: list[tuple[Any, Any]], count: int, weight: float, whole: Iterable[object] = ()
) -> None:
    walk.follow_sample(node, [item for _, item in entries], count, weight, whole)
    for key, _ in entries:
        walk.follow(node, THROUGH, key, weight * count / len(entries))


def _set(walk: Walk, node: Node, value: Any, weight: float) -> None:
    base = walk.facts(value).base
    walk.follow_sample(node, list(islice(base.__iter__(value), walk.sample_size)), base.__len__(value), weight)


def _deque(walk: Walk, node: Node, value: Any, weight: float) -> None:
    count = deque.__len__(value)
    _add_bound(node, vars(deque)["maxlen"].__get__(value), weight)
    walk.follow_sample(
        node, _ends(deque.__iter__(value), deque.__reversed__(value), count, walk.sample_size), count, weight
    )


def _queue(walk: Walk, node: Node, value: Any, weight: float) -> None:
    attributes = instance_dict(value)
    walk.visit(node, attributes.get("queue", attributes.get("_queue")), weight)
    _add_bound(node, attributes.get("maxsize", attributes.get("_maxsize")), weight)


def _add_bound(node: Node, bound: object, weight: float) -> None:
    if type(bound) is int and bound > 0:
        node.bound = (node.bound or 0) + round(weight * bound)


def _simple_queue(walk: Walk, node: Node, value: Any, weight: float) -> None:
    held = [item for item in gc.get_referents(value) if item is not type(value)]
    if sys.version_info < (3, 13):
        walk.visit(node, held[0], weight)
    else:
        _sample(walk, node, held, weight)


def _sample(walk: Walk, node: Node, items: list[Any], weight: float) -> None:
    walk.follow_sample(node, [items[index] for index in spread(len(items), walk.sample_size)], len(items), weight)


def _lru_cache(walk: Walk, node: Node, value: Any, weight: float) -> None:
    info, attributes = walk.facts(value).base.cache_info(value), instance_dict(value)
    _add_bound(node, info.maxsize, weight)
    if type(function := attributes.get("__wrapped__")) is FunctionType:
        code = function.__code__
        node.site = (code.co_name, code.co_filename, code.co_firstlineno)
    before = node.items
    held = [item for item in gc.get_referents(value) if item is not attributes and not issubclass(type(item), type)]
    if info.maxsize is None:
        walk.visit(node, next(item for item in held if type(item) is dict), weight)
    else:
        indexes = spread(min(info.currsize, len(held) // 2), walk.sample_size)  # each entry has a key and a result
        _pairs(walk, node, [(held[2 * index], held[2 * index + 1]) for index in indexes], info.currsize, weight)
    node.items = before + weight * info.currsize


def _function(walk: Walk, node: Node, value: FunctionType, weight: float) -> None:
    code = value.__code__
    if code.co_filename.startswith(OWN_FOLDER):
        return
    for name, cell in zip(code.co_freevars, value.__closure__ or (), strict=False):
        if walk.exclude(cell):
            for held in gc.get_referents(cell):
                walk.follow(node, Step("inside", name), held, weight)
    if walk.is_users(code.co_filename):
        arguments = reversed(code.co_varnames[: code.co_argcount])
        defaults = dict(zip(arguments, reversed(value.__defaults__ or ()), strict=False))
        follow_variables(walk, node, {**defaults, **(value.__kwdefaults__ or {})}, weight)
        _named(walk, node, list(dict.items(instance_dict(value))), weight)


def _method(walk: Walk, node: Node, value: Any, weight: float) -> None:
    walk.follow(node, Step("attribute", "__self__"), value.__self__, weight)
    if type(function := value.__func__) is FunctionType and function.__closure__:
        walk.follow(node, Step("attribute", "__func__"), function, weight)


def _class(walk: Walk, node: Node, value: type, weight: float) -> None:
    module = module_name_of(value)
    if module == "__main__" or node.scope.kind == "library" or walk.is_users(module_file(module)):
        namespace = class_namespace(value)
        if "__call__" in namespace:
            walk.callable_classes.add(id(value))
        # A special method may be cached too, as a dataset's `__getitem__` often is.
        is_code = {name: walk.facts(held).family in ("function", "lru") for name, held in namespace.items()}
        _named(walk, node, ((k, v) for k, v in namespace.items() if is_code[k] or not k.startswith("__")), weight)


def _traceback(walk: Walk, node: Node, value: Any, weight: float) -> None:
    """All its frames are at one path, however deep the call was, since they pass the same objects along."""
    caller = value.tb_frame.f_back  # those above where the error was caught are kept too
    while caller and not walk.has_met(caller):
        walk.put(node, caller, weight)
        caller = caller.f_back
    while value is not None:
        walk.put(node, value.tb_frame, weight)
        value = value.tb_next


def _frame(walk: Walk, node: Node, value: Any, weight: float) -> None:
    """A finished call, as in a traceback. Running ones are excluded, and its caller is with the traceback too."""
    for held in gc.get_referents(value):
        if held is not value.f_back and held is not value.f_globals:
            walk.follow(node, THROUGH, held, weight)


def _generator(walk: Walk, node: Node, value: Any, weight: float) -> None:
    is_coroutine = type(value) is CoroutineType
    if value.cr_running if is_coroutine else value.gi_running:
        return
    if (frame := value.cr_frame if is_coroutine else value.gi_frame) and walk.exclude(frame):
        follow_variables(walk, node, frames.local_variables(frame), weight)
        walk.follow(node, THROUGH, value.cr_await if is_coroutine else value.gi_yieldfrom, weight)


def _exception(walk: Walk, node: Node, value: Any, weight: float) -> None:
    node.own["exception"] += weight
    for held in gc.get_referents(value):
        if (family := walk.facts(held).family) == "traceback":
            walk.visit(node, held, weight)
        elif family == "exception":
            walk.put(node, held, weight)  # its cause, whose frames have the same objects
        elif held is not type(value):
            walk.follow(node, THROUGH, held, weight)


def canvas_bytes(canvas: object) -> int:
    """The pixels that Agg keeps once a figure has been drawn. A figure's artists are too many to walk."""
    renderer = instance_dict(instance_dict(canvas).get("renderer"))
    return int(4 * renderer.get("width", 0) * renderer.get("height", 0))


def _figure(_walk: Walk, node: Node, value: Any, weight: float) -> None:
    node.own["figure"] += weight
    node.own["host"] += weight * canvas_bytes(instance_dict(value).get("canvas"))


def _thread(walk: Walk, node: Node, value: Any, weight: float) -> None:
    if stack := walk.thread_frames.pop(instance_dict(value).get("_ident", 0), None):
        node.own["thread"] += weight
        for frame, variables in frames.variables_of(stack):
            if frame.f_code.co_filename != threading.__file__:
                follow_variables(walk, node, variables, weight)


def _array(walk: Walk, node: Node, value: Any, weight: float) -> None:
    array = walk.facts(value).base
    node.own["host"] += weight * array.__sizeof__(value)
    if (base := array.base.__get__(value)) is not None:
        # Each view refers to the base once, so that count says how many of them share it.
        views = sys.getrefcount(base) - 2
        before, retained, viewed = (node.own[key] for key in ("host", "retained", "viewed"))
        walk.visit(node, base, max(weight / max(views, 1), 1))
        # The base may be a view itself, as that of `tensor.numpy()` is. Only the outermost is what the user sees.
        node.own["retained"] = retained + node.own["host"] - before
        node.own["viewed"] = viewed + weight * array.nbytes.__get__(value)
    elif array.dtype.__get__(value).kind == "O":
        count = array.size.__get__(value)
        indexes = spread(count, walk.sample_size)
        walk.follow_sample(node, [array.item(value, index) for index in indexes], count, weight)


def _tensor(walk: Walk, node: Node, value: Any, weight: float) -> None:
    node.own["host"] += weight * TENSOR_BYTES
    if not walk.tensors.are_readable:
        return
    if walk.tensors.has_graph(value):
        node.own["graph"] += weight
    storage = walk.tensors.storage(value)
    if storage is None and walk.tensors.cls._is_initialized(value):
        node.own["extension"] += weight  # sparse or distributed
    if storage and walk.count_storage(node, storage, weight) and storage.size_bytes > _TENSOR_ALIGNMENT:
        node.own["retained"] += weight * storage.size_bytes
        node.own["viewed"] += weight * storage.visible_bytes
    if (gradient := walk.tensors.gradient(value)) is not None and (storage := walk.tensors.storage(gradient)):
        walk.count_storage(node, storage, weight)


def _layer(walk: Walk, node: Node, value: Any, weight: float) -> None:
    """Sublayers and parameters are named as the user writes them."""
    walk.exclude(namespace := instance_dict(value))
    for name, held in list(dict.items(namespace)):
        cls = type(held)
        if held is None or cls is bool or cls is str or cls is int:
            continue
        if walk.facts(held).family != "dict":
            walk.follow(node, Step("attribute", name), held, weight)
        elif name in _LAYER_PARTS:
            node.items += weight * dict.__len__(held)
            _named(walk, node, list(dict.items(held)), weight)
        elif dict.__len__(held):
            walk.follow(node, Step("attribute", name), held, weight)


def _program(walk: Walk, node: Node, value: Any, weight: float) -> None:
    count, stack = program_ops(value, walk.facts(value).base)
    node.items += weight * count
    node.own["program"] += weight * count
    node.site = next((walk.code.in_its_cell(frame) for frame in reversed(stack) if walk.code.has(frame[1])), None)


def _traces(walk: Walk, node: Node, value: Any, weight: float) -> None:
    count = len(instance_dict(value)["_caches"])
    node.items += weight * count
    node.own["retrace"] += weight * count


def _c_library(walk: Walk, node: Node, value: Any, weight: float) -> None:
    """A function is cached on the library once it has been looked up."""
    if not ALLOCATORS.isdisjoint(instance_dict(value)):
        node.own["allocator"] += weight


def _referents(walk: Walk, node: Node, value: Any, weight: float) -> None:
    for held in gc.get_referents(value)[: 4 * walk.sample_size]:
        if held is not type(value):
            walk.follow(node, THROUGH, held, weight)


def _other(walk: Walk, node: Node, value: Any, weight: float) -> None:
    facts = walk.facts(value)
    if facts.is_native:
        node.own["extension"] += weight
    is_plain_instance = (facts.has_dict or facts.slots) and not facts.is_native and facts.name != "partial"
    if not is_plain_instance:
        _referents(walk, node, value, weight)


def _adds(name: str, amount: Callable[[Any], float]) -> Callable[[Walk, Node, Any, float], None]:
    def add(_walk: Walk, node: Node, value: Any, weight: float) -> None:
        node.own[name] += weight * amount(value)

    return add


_CONTENTS: dict[str, Callable[[Walk, Node, Any, float], None]] = {
    "list": _sequence,
    "tuple": _sequence,
    "dict": _entries,
    "set": _set,
    "deque": _deque,
    "queue": _queue,
    "simple_queue": _simple_queue,
    "lru": _lru_cache,
    "function": _function,
    "method": _method,
    "class": _class,
    "traceback": _traceback,
    "frame": _frame,
    "generator": _generator,
    "exception": _exception,
    "thread": _thread,
    "array": _array,
    "tensor": _tensor,
    "layer": _layer,
    "program": _program,
    "traces": _traces,
    "c_library": _c_library,
    "other": _other,
    **{kind.name: _adds(kind.name, lambda _: 1) for kind in KINDS if kind.classes},
    "figure": _figure,
    "text_buffer": _adds("host", io.StringIO.tell),
    "c_array": _adds(
        "host", lambda array: ctypes.sizeof(array) * vars(ctypes.Array.__base__)["_b_needsfree_"].__get__(array)
    ),
    "shared_memory": _adds("shm", lambda block: instance_dict(block).get("_size", 0)),
    "pixels": _adds("host", lambda image: image.size[0] * image.size[1] * (1 if image.mode in ("1", "L", "P") else 4)),
}
