"""A number that changes when a holder grows. It is read from the root each time, so the holder is never kept alive."""

import functools
import operator
import sys
import threading
import weakref
from collections import deque
from collections.abc import Iterator, Mapping
from itertools import islice, repeat
from types import FrameType, FunctionType, MethodType, ModuleType
from typing import Any

from paddlemem.core.run.user_code import OWN_FOLDER, UserCode
from paddlemem.core.unpatched import get_ident, json
from paddlemem.heap import frames, tasks
from paddlemem.heap.classes import facts_of, instance_dict, module_namespace
from paddlemem.heap.paddle_objects import tensor_class
from paddlemem.heap.snapshot import HeapSnapshot, named_loggers
from paddlemem.heap.tree import Scope, Step, add_up, total_bytes
from paddlemem.heap.walk import Budget
from paddlemem.heap.watch.route import Route
from paddlemem.heap.watch.stages import Stage, Unit, contents_of, follow, size_of_class, stages_for
from paddlemem.heap.watch.variables import FrameReference, has_variable, reader_of

# What reading raises while the path leads nowhere.
BROKEN_PATH = (TypeError, ValueError, LookupError, AttributeError, NameError, RuntimeError)
Roots = Mapping[str, "weakref.ref[Any]"]

_EXAMPLES = 32
_NEWEST_ITEMS = 8
_ITEM_BUDGET = Budget(objects=300, sample=16, seconds=0.05)


class Gauge:
    def __init__(self, route: Route, root: object, path: list[Stage], size: list[Stage], unit: Unit) -> None:
        self.route, self.unit = route, unit
        self._root, self._path, self._stages = [root], path, [*path, *size]
        self._is_many = any(stage.fans_out for stage in path)
        # Endless. A reading that raises leaves it usable.
        self.levels: Iterator[int] = (
            map(_total, repeat(self._stages), repeat(self._root))
            if self._is_many
            else follow(self._stages, map(operator.getitem, repeat(self._root), repeat(0)))
        )
        self.frame_id = id(getattr(root, "frame", None))

    def read(self) -> int | None:
        try:
            return next(self.levels)
        except BROKEN_PATH as error:
            if not is_from_reading(error):
                raise
            return None

    def release(self) -> None:
        """The frame that the path starts at must not outlive its call. All later readings raise."""
        self._root.clear()

    def release_if_frame_is_over(self) -> None:
        """For a generator's frame, which looks the same when it yields and when it is closed."""
        for root in self._root:
            if sys.getrefcount(root.frame) <= 2:  # type: ignore[attr-defined]
                self.release()

    def is_growth(self) -> bool:
        """Whether the change that was just read is of the kind that the holder was found for."""
        if self.route.scope_kind == "thread" and len(self.route.steps) == 1:
            return any(_job_of(thread) == self.route.steps[0].name for thread in self._newest(1))
        if self.unit == "identity" and (tensor := tensor_class()) and not self._is_many:
            value = next(follow(self._path, self._root), None)
            if issubclass(type(value), tensor) and self.route.is_graph:
                return not tensor.is_leaf.__get__(value)
            return value is not None and type(value) not in (int, float)
        return True

    def newest_bytes(self, count: int, code: UserCode) -> float | None:
        """The mean size of the last `count` items, or None where their order is not known."""
        with HeapSnapshot(code, _ITEM_BUDGET, get_ident(), with_garbage=False) as snapshot:
            walk, items = snapshot.walk, self._newest(min(count, _NEWEST_ITEMS))
            if not items:
                return None
            root = walk.root(Step("title"), Scope())
            walk.follow_sample(root, items, len(items), 1.0)
            walk.run()
            add_up(walk.nodes)
            return total_bytes(root.total) / len(items)

    def _newest(self, count: int) -> list[Any]:
        holder: Any = None if self._is_many else next(follow(self._path, self._root), None)
        if issubclass(type(holder), dict):
            is_threads = self.route.scope_kind == "thread" and len(self.route.steps) == 1
            return list(islice(reversed((dict.values if is_threads else dict.items)(holder)), count))
        base: Any = next((base for base in (list, deque) if issubclass(type(holder), base)), None)
        return list(islice(base.__reversed__(holder), count)) if base else []


def _total(stages: list[Stage], root: list[object]) -> int:
    """Raises if the path leads to nothing, as it does for a moment through a running coroutine."""
    return int(functools.reduce(operator.add, follow(stages, (root[0],))))


def is_from_reading(error: BaseException) -> bool:
    """Not from a signal handler of the user's, which runs in whatever code it interrupts."""
    traceback = error.__traceback__
    while traceback and traceback.tb_next:
        traceback = traceback.tb_next
    return traceback is None or traceback.tb_frame.f_code.co_filename.startswith(OWN_FOLDER)


def gauge_for(route: Route, given: Roots) -> Gauge | None:
    """None if the route leads nowhere now. `given` are the roots that a worker's heap snapshots are given."""
    try:
        start = _start(route, given)
        return _follow_route(route, *start) if start else None
    except BROKEN_PATH as error:
        if not is_from_reading(error):
            raise
        return None


def _follow_route(route: Route, root: object, path: list[Stage], steps: tuple[Step, ...]) -> Gauge | None:
    for step in steps:
        options = (stages_for(step, owner) for owner in islice(follow(path, [root]), _EXAMPLES))
        if not (stages := next(filter(None, options), None)):
            return None
        path = [*path, *stages]
    classes = list(islice(map(type, follow(path, [root])), _EXAMPLES))
    sizes = [(cls, size) for cls in classes if (size := size_of_class(cls))]
    # Of the many things that an object refers to, the holder is of the class that the heap snapshot met.
    if size := next((size for cls, size in sizes if len(classes) == 1 or _name_of(cls) == route.container), None):
        return Gauge(route, root, path, *size)
    if route.item_bytes and (inner := contents_of(next(follow(path, [root]), None))):
        path = [*path, *inner]
        size = size_of_class(next(map(type, follow(path, [root]))))
        return Gauge(route, root, path, *size) if size else None
    if sizes:
        return Gauge(route, root, path, *sizes[0][1])
    # One value that is built on the last, such as a sum of losses or the head of a linked list.
    return Gauge(route, root, path, [Stage(object, (id,))], "identity")


def _name_of(cls: type) -> str:
    return facts_of(cls, None).name


def _start(route: Route, given: Roots) -> tuple[object, list[Stage], tuple[Step, ...]] | None:
    """The root object, the stages from it to the variable that the route starts at, and the steps that are left."""
    (how, name), steps = route.steps[0], route.steps[1:]
    if how == "global":
        if id(module_namespace(sys.modules.get(route.module))) == route.namespace_id:
            return sys.modules, _global(route.module, name), steps
        frame = next((frame for frame in _running_frames() if id(frame.f_globals) == route.namespace_id), None)
        path = [Stage(object, (operator.attrgetter("frame.f_globals"),)), Stage(dict, (dict.get, name))]
        return (FrameReference(frame), path, steps) if frame else None
    if how == "local":
        place = (route.function, route.file)
        calls = tasks.with_waiting_calls(_running_frames(), tasks.unfinished_tasks(route.file.__eq__))
        return _local([frame for frame in calls if frames.place_of(frame)[:2] == place], name, steps)
    if route.scope_kind == "logger":
        return named_loggers(), [Stage(dict, (dict.get, json.loads(name.partition("(")[2][:-1])))], steps
    if route.scope_kind == "task" and not steps:
        return sys.modules, _global("asyncio.tasks", tasks.REGISTRY), (Step("attribute", "data"),)
    if route.scope_kind == "figure":
        return sys.modules, _global("matplotlib._pylab_helpers", "Gcf"), (Step("attribute", "figs"),)
    if route.scope_kind == "thread":
        return _in_thread(name, steps)
    return (given[name], [Stage(object, (weakref.ref.__call__,))], steps) if name in given else None


def _global(module: str, name: str) -> list[Stage]:
    namespace = Stage(ModuleType, (vars(ModuleType)["__dict__"].__get__,))
    return [Stage(dict, (dict.get, module)), namespace, Stage(dict, (dict.get, name))]


def _local(
    candidates: list[FrameType], name: str, steps: tuple[Step, ...]
) -> tuple[object, list[Stage], tuple[Step, ...]] | None:
    for frame in candidates:
        if has_variable(frame.f_code, name) and frame.f_code.co_filename != threading.__file__:
            root, calls = reader_of(frame, name)
            return root, [Stage(object, call) for call in calls], steps
    return None


def _in_thread(job: str, steps: tuple[Step, ...]) -> tuple[object, list[Stage], tuple[Step, ...]] | None:
    if not steps:
        # A thread is put in this table by the line that starts it, and moves to another by itself.
        return sys.modules, _global("threading", "_limbo"), ()
    thread = next((thread for thread in threading.enumerate() if _job_of(thread) == job), None)
    if thread and steps[0].how == "inside":
        return _local(frames.stacks_by_thread().get(instance_dict(thread)["_ident"], []), steps[0].name, steps[1:])
    return (weakref.ref(thread), [Stage(object, (weakref.ref.__call__,))], steps) if thread else None


def _running_frames() -> list[FrameType]:
    return [frame for stack in frames.stacks_by_thread().values() for frame in stack]


def _job_of(thread: object) -> str:
    target = instance_dict(thread).get("_target")
    function = target.__func__ if type(target) is MethodType else target
    return function.__code__.co_name if type(function) is FunctionType else _name_of(type(thread))
