"""One heap snapshot: the roots, in the order in which the user would think of them."""

import functools
import re
import sys
import threading
from collections.abc import Collection, Mapping
from types import FrameType, FunctionType, MethodType
from typing import Any

from paddlemem.core.run.user_code import UserCode
from paddlemem.core.unpatched import json
from paddlemem.heap import contents, frames
from paddlemem.heap.callbacks import function_of, held_by_native_code
from paddlemem.heap.classes import ClassFacts, class_namespace, instance_dict, module_file, module_namespace
from paddlemem.heap.garbage import closing_attributes, find_garbage
from paddlemem.heap.gil_hold import GilHold
from paddlemem.heap.library_scan import LibraryName
from paddlemem.heap.onednn import onednn_cache
from paddlemem.heap.paddle_threads import wait_for_ops_to_end
from paddlemem.heap.sampling import spread
from paddlemem.heap.tasks import Task, is_event_loop, unfinished_tasks, with_waiting_calls
from paddlemem.heap.tree import Node, Scope, Step, add_up
from paddlemem.heap.walk import Budget, Walk, is_plain_function, plain_size

USUAL = Budget(objects=20_000, sample=192, seconds=1.5, searched=20_000)
# Touching an object in a forked worker copies its page.
IN_WORKER = Budget(objects=3_000, sample=48, seconds=1.0)
_MOST_GARBAGE = 4_000
_IPYTHON_OUTPUT = re.compile(r"_{1,3}|_\d+|_oh|Out")
_IPYTHON_OWN = re.compile(r"_i{1,3}|_i\d+|_ih|_dh|In|exit|quit|get_ipython|open")
# Library state that users fill without naming it.
_ALWAYS_INCLUDED = (("paddle.pir.core", "_main_program_"), ("paddle.base.framework", "_main_program_"))


class HeapSnapshot:
    """Refers to the user's objects until its `with` block ends, even if a traceback keeps the snapshot itself."""

    def __init__(self, code: UserCode, budget: Budget, user_thread: int, with_garbage: bool) -> None:
        self._gil_hold = GilHold("heap snapshot", budget.seconds / 3)
        self.walk = Walk(code, budget, contents.visit)
        self.files: list[str] = []  # those of the running functions, innermost first
        self.cycle: list[tuple[ClassFacts, str]] = []
        self._user_thread, self._with_garbage = user_thread, with_garbage

    def __enter__(self) -> "HeapSnapshot":
        try:
            self._gil_hold.begin()
            self.walk.begin(can_read_tensors=wait_for_ops_to_end())
        except BaseException:
            self._gil_hold.end()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.walk.drop_references()
        finally:
            self._gil_hold.end()

    @property
    def nodes(self) -> list[Node]:
        return self.walk.nodes

    def take(
        self,
        watched: Collection[LibraryName] = (),
        given: Mapping[str, object] | None = None,
        with_callbacks: bool = False,
    ) -> None:
        """`given` are roots that come before all others. Finding callbacks takes a pass over the whole heap."""
        garbage, garbage_weight = find_garbage() if self._with_garbage else ([], 1.0)
        tasks = unfinished_tasks(self.walk.is_users)
        stack = self._exclude_running_frames(tasks)
        for name, value in (given or {}).items():
            self._variable(Step("title", name), Scope(), value)
            self.walk.run()
        namespaces = self._user_namespaces(stack)
        self._globals(namespaces)
        self._locals(stack)
        self._threads()
        self._tasks(tasks)
        self._figures()
        was_cut_short = self.walk.was_cut_short
        self._loggers()
        self._libraries([*_ALWAYS_INCLUDED, *watched])
        self.walk.was_cut_short = was_cut_short  # libraries are only ever walked in part
        self._unnamed(namespaces)
        if with_callbacks:
            self._callbacks()
        self._garbage(garbage[-_MOST_GARBAGE:], garbage_weight * max(len(garbage) / _MOST_GARBAGE, 1))
        add_up(self.nodes)

    def _exclude_running_frames(self, tasks: list[Task]) -> list[FrameType]:
        """Returns the user's stack, with the calls that wait in tasks."""
        self.walk.thread_frames = frames.stacks_by_thread()
        stack = with_waiting_calls(self.walk.thread_frames.pop(self._user_thread, []), tasks)
        for frames_of_thread in (stack, *self.walk.thread_frames.values()):
            for frame in frames_of_thread:
                self.walk.exclude(frame)
        self.files = list(dict.fromkeys(frame.f_code.co_filename for frame in reversed(stack)))
        return stack

    def _user_namespaces(self, stack: list[FrameType]) -> list[tuple[str, dict[str, Any]]]:
        """`%run` and `exec` run code in a namespace that is no module's."""
        names = _user_modules(tuple(sys.modules), self.walk.code.library_folders)
        modules = [(name, module_namespace(sys.modules.get(name))) for name in names]
        running = [("__main__", frame.f_globals) for frame in stack if self.walk.code.has(frame.f_code.co_filename)]
        by_id = {id(namespace): (name, namespace) for name, namespace in [*running, *modules]}
        return sorted(by_id.values(), key=lambda pair: not pair[0].endswith("main__"))

    def _globals(self, namespaces: list[tuple[str, dict[str, Any]]]) -> None:
        for module, namespace in namespaces:
            self.walk.exclude(namespace)
            file = namespace.get("__file__")
            scope = Scope(
                "" if module.endswith("main__") else f"{module}.", "", file if type(file) is str else "", namespace
            )
            for name, value in list(namespace.items()):
                is_ipythons = "_oh" in namespace and (_IPYTHON_OUTPUT.fullmatch(name) or _IPYTHON_OWN.fullmatch(name))
                if type(name) is str and not name.startswith("__") and not is_ipythons:
                    self._variable(Step("global", name), scope, value)
        self.walk.run()

    def _locals(self, stack: list[FrameType]) -> None:
        """Outer calls first: they last longer, so what they hold keeps its name from one heap snapshot to the next."""
        for frame, variables in sorted(frames.variables_of(stack), key=lambda pair: is_event_loop(pair[0])):
            code = frame.f_code
            scope = Scope("", code.co_name, code.co_filename, {**frame.f_globals, **variables} if variables else None)
            for name, value in variables.items():
                self._variable(Step("local", name), scope, value)
            self.walk.run(self.walk.budget.objects // (1 if self.walk.code.has(code.co_filename) else 2))

    def _variable(self, step: Step, scope: Scope, value: object) -> None:
        if plain_size(value) is None and not is_plain_function(value) and self.walk.facts(value).family != "excluded":
            self.walk.put(self.walk.root(step, scope), value)

    def _threads(self) -> None:
        for thread in threading.enumerate():
            attributes = instance_dict(thread)
            if attributes.get("_ident") in self.walk.thread_frames and self.walk.thread_frames[attributes["_ident"]]:
                name, module = _job_of(thread, self.walk.facts(thread))
                if not module.startswith(("paddlemem", "IPython", "ipykernel", "debugpy", "_pydev")):
                    lifetime_s = self._finished_loaders_timeout_s(attributes)
                    kind = "finished_loader" if lifetime_s else "thread"
                    root = self.walk.root(Step("title", name), Scope(kind=kind))
                    root.lifetime_s = lifetime_s and max(lifetime_s, root.lifetime_s or 0)
                    root.items += 1
                    self.walk.put(root, thread)
        self.walk.run()

    def _finished_loaders_timeout_s(self, thread_attributes: dict[str, object]) -> float | None:
        """If the thread is that of a DataLoader iterator which has shut down, it waits this long at most."""
        target = thread_attributes.get("_target")
        owner = target.__self__ if type(target) is MethodType else None
        state = instance_dict(owner) if self.walk.facts(owner).family == "loader" else {}
        timeout_s = state.get("_timeout")
        return timeout_s if state.get("_shutdown") is True and type(timeout_s) in (int, float) else None

    def _tasks(self, tasks: list[Task]) -> None:
        """Only the event loop may refer to a task that never ends."""
        if waiting := [each.task for each in tasks if not each.is_running]:
            self._collection(Step("title", "asyncio.all_tasks()"), Scope(kind="task"), waiting)
            self.walk.run()

    def _figures(self) -> None:
        if pyplot := module_namespace(sys.modules.get("matplotlib._pylab_helpers")).get("Gcf"):
            self.walk.exclude(pyplot.figs)
            root = self.walk.root(Step("title", "pyplot"), Scope(kind="figure"))
            root.items = root.own["figure"] = len(pyplot.figs)
            for canvas in [instance_dict(manager).get("canvas") for manager in list(pyplot.figs.values())]:
                if self.walk.exclude(instance_dict(canvas).get("figure")):
                    root.own["host"] += contents.canvas_bytes(canvas)

    def _loggers(self) -> None:
        self._libraries([("logging", "root")])  # first, since each of the others leads to it
        for name, logger in list(named_loggers().items()):
            handlers = instance_dict(logger).get("handlers")
            if type(handlers) is list and not all(map(self._only_writes, list(handlers))):
                title = f"logging.getLogger({json.dumps(name, ensure_ascii=False)})"
                self._variable(Step("title", title), Scope(kind="logger"), logger)
        self.walk.run(self.walk.budget.objects // 4)

    def _only_writes(self, handler: object) -> bool:
        """Paddle alone has dozens of such handlers."""
        stream = self.walk.facts(instance_dict(handler).get("stream"))
        return self.walk.facts(handler).lineage[0][0] == "logging" and stream.family != "text_buffer"

    def _callbacks(self) -> None:
        for name, callbacks in held_by_native_code(self.walk).items():
            root = self._collection(Step("title", name), Scope(kind="callback"), callbacks)
            if type(function := function_of(callbacks[-1])) is FunctionType:
                code = function.__code__
                if code.co_name == "<lambda>":  # which is written where it is handed over
                    root.site = self.walk.code.in_its_cell((code.co_name, code.co_filename, code.co_firstlineno))
        self.walk.run()

    def _collection(self, step: Step, scope: Scope, members: list[Any]) -> Node:
        root, indexes = self.walk.root(step, scope), spread(len(members), self.walk.budget.sample)
        self.walk.follow_sample(root, [members[index] for index in indexes], len(members), 1.0)
        return root

    def _libraries(self, names: Collection[LibraryName]) -> None:
        for module, name in names:
            namespace = module_namespace(sys.modules.get(module))
            scope = Scope(f"{module}.", "", str(namespace.get("__file__")), namespace, "library")
            self._variable(Step("global", name), scope, namespace.get(name))
            self.walk.run(self.walk.budget.objects // 4)

    def _unnamed(self, namespaces: list[tuple[str, dict[str, Any]]]) -> None:
        walk = self.walk
        if (cache := onednn_cache()) and cache[0]:
            root = walk.root(Step("title", "oneDNN"), Scope(kind="onednn"))
            root.items = root.own["onednn"] = cache[0]
            root.bound = cache[1]
        for namespace in (namespace for _, namespace in namespaces if "_oh" in namespace):
            for name in ("_oh", "_", "__", "___"):
                self._variable(
                    Step("title", "Out" if name == "_oh" else "_"), Scope(kind="output"), namespace.get(name)
                )
        for name in ("last_value", "last_traceback"):
            self._variable(Step("title", "sys.last_traceback"), Scope(kind="traceback"), getattr(sys, name, None))
        walk.run()

    def _garbage(self, garbage: list[Any], weight: float) -> None:
        if garbage:
            self.cycle = closing_attributes(self.walk, garbage)
            root = self.walk.root(Step("title", "gc"), Scope(kind="cycle"))
            for each in garbage:
                self.walk.put(root, each, weight)
            self.walk.run()
            root.items, root.bound, root.site = len(garbage) * weight, None, None


def named_loggers() -> dict[str, object]:
    cls = module_namespace(sys.modules.get("logging")).get("Logger")
    loggers: dict[str, object] = instance_dict(cls and class_namespace(cls).get("manager")).get("loggerDict", {})
    return loggers


@functools.lru_cache(maxsize=1)
def _user_modules(loaded: tuple[str, ...], library_folders: tuple[str, ...]) -> list[str]:
    code = UserCode(library_folders, {})
    return [name for name in loaded if name in ("__main__", "__mp_main__") or code.has(module_file(name))]


def _job_of(thread: threading.Thread, facts: ClassFacts) -> tuple[str, str]:
    """The name and module of what a thread runs."""
    target = instance_dict(thread).get("_target")
    function = target.__func__ if type(target) is MethodType else target
    if type(function) is FunctionType:
        return function.__code__.co_name, str(function.__module__)
    return facts.name, facts.lineage[0][0]
