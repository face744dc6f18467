"""asyncio's unfinished tasks. One that waits has variables too, though it is on no thread's stack."""

import inspect
import math
import sys
from collections import Counter
from collections.abc import Callable
from types import CoroutineType, FrameType
from typing import Any, NamedTuple

from paddlemem.heap.classes import instance_dict, module_namespace

# A WeakSet in `asyncio.tasks`.
REGISTRY = "_scheduled_tasks" if sys.version_info >= (3, 12) else "_all_tasks"


class Task(NamedTuple):
    task: Any
    number: float  # in order of creation, unless it was given a name
    coroutines: list[Any]  # the user's, outermost first
    is_running: bool


def unfinished_tasks(is_users: Callable[[str], bool]) -> list[Task]:
    """Those that are in the user's code, oldest first."""
    namespace = module_namespace(sys.modules.get("asyncio.tasks"))
    registry, native = namespace.get(REGISTRY), namespace.get("_CTask")
    found = []
    for reference in list(instance_dict(registry).get("data", ())):
        task = reference()
        if native and issubclass(type(task), native):
            outermost, name = native.get_coro(task), native.get_name(task)
        else:
            outermost, name = instance_dict(task).get("_coro"), instance_dict(task).get("_name")
        chain = _awaited_by(outermost)
        coroutines = [each for each in chain if is_users(each.cr_code.co_filename)]
        if coroutines or (chain and outermost.cr_running):
            number = name.removeprefix("Task-") if type(name) is str else ""
            found.append(Task(task, int(number) if number.isdecimal() else math.inf, coroutines, outermost.cr_running))
    return sorted(found, key=lambda each: each.number)


def with_waiting_calls(stack: list[FrameType], tasks: list[Task]) -> list[FrameType]:
    """Adds the frames of waiting tasks in order of age, so that a variable has one name whichever task is running.

    Where many tasks wait in one function, it is the tasks that are counted, and not each one's variables.
    """
    counts = Counter(id(each.cr_code) for task in tasks for each in task.coroutines)
    first = next((i for i, frame in enumerate(stack) if frame.f_code.co_flags & inspect.CO_COROUTINE), len(stack))
    calls, running = stack[:first], stack[first:]
    for task in tasks:
        if task.is_running:
            calls, running = calls + running, []
        else:
            calls += filter(None, (each.cr_frame for each in task.coroutines if counts[id(each.cr_code)] == 1))
    return calls + running


def is_event_loop(frame: FrameType) -> bool:
    """Its variables lead to all that the tasks have, by a path that changes from moment to moment."""
    name = frame.f_globals.get("__name__")
    return type(name) is str and name.startswith("asyncio.")


def _awaited_by(coroutine: object) -> list[Any]:
    chain = []
    while type(coroutine) is CoroutineType and (coroutine.cr_running or coroutine.cr_frame):
        chain.append(coroutine)
        coroutine = None if coroutine.cr_running else coroutine.cr_await
    return chain
