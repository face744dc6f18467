"""One census: the roots, in the order in which the user would think of them."""

import functools
import re
import sys
import threading
from collections.abc import Collection, Mapping
from types import FrameType, FunctionType, MethodType
from typing import Any

from paddlemem.census import contents, frames
from paddlemem.census.classes import ClassFacts, instance_dict, module_file, module_namespace
from paddlemem.census.garbage import closing_attributes, find_garbage
from paddlemem.census.paddle_objects import onednn_cache
from paddlemem.census.scout import LibraryName
from paddlemem.census.stillness import Stillness
from paddlemem.census.tree import Node, Scope, Step, add_up
from paddlemem.census.walk import Budget, Walk, plain_size
from paddlemem.run.code import UserCode

USUAL = Budget(objects=20_000, sample=192, seconds=1.5)
# Touching an object in a forked worker copies its page.
IN_WORKER = Budget(objects=3_000, sample=48, seconds=1.0)
_MOST_GARBAGE = 4_000
_IPYTHON_OUTPUT = re.compile(r"_{1,3}|_\d+|_oh|Out")
_IPYTHON_OWN = re.compile(r"_i{1,3}|_i\d+|_ih|_dh|In|exit|quit|get_ipython|open")
# Library state that users fill without naming it.
_ALWAYS_WATCHED = (("paddle.pir.core", "_main_program_"), ("paddle.base.framework", "_main_program_"))


class Census:
    """Refers to the user's objects until its `with` block ends, even if a traceback keeps the census itself."""

    def __init__(
        self, code: UserCode, budget: Budget, user_thread: int, with_garbage: bool, expected_s: float | None = None
    ) -> None:
        self._stillness = Stillness(budget.seconds if expected_s is None else min(3 * expected_s, budget.seconds))
        self.walk = Walk(code, budget, contents.visit)
        self.files: list[str] = []  # those of the running functions, innermost first
        self.cycle: list[tuple[ClassFacts, str]] = []
        self._user_thread, self._with_garbage = user_thread, with_garbage

    def __enter__(self) -> "Census":
        self._stillness.begin()
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.walk.let_go()
        finally:
            self._stillness.end()

    @property
    def nodes(self) -> list[Node]:
        return self.walk.nodes

    def take(self, watched: Collection[LibraryName] = (), given: Mapping[str, object] | None = None) -> None:
        """`given` are roots that come before all others."""
        garbage, garbage_weight = find_garbage() if self._with_garbage else ([], 1.0)
        stack = self._fence_running_frames()
        for name, value in (given or {}).items():
            self._variable(Step("title", name), Scope(), value)
            self.walk.run()
        namespaces = self._user_namespaces(stack)
        self._globals(namespaces)
        self._locals(stack)
        self._threads()
        was_cut_short = self.walk.was_cut_short
        self._libraries([*_ALWAYS_WATCHED, *watched])
        self.walk.was_cut_short = was_cut_short  # libraries are only ever looked at in part
        self._unnamed(namespaces)
        self._garbage(garbage[-_MOST_GARBAGE:], garbage_weight * max(len(garbage) / _MOST_GARBAGE, 1))
        add_up(self.nodes)

    def _fence_running_frames(self) -> list[FrameType]:
        """Returns the user's stack."""
        self.walk.thread_frames = frames.stacks_by_thread()
        for stack in self.walk.thread_frames.values():
            for frame in stack:
                self.walk.fence(frame)
        stack = self.walk.thread_frames.pop(self._user_thread, [])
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
            self.walk.fence(namespace)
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
        """Outer calls first: they last longer, so what they hold keeps its name from one census to the next."""
        for frame, variables in frames.variables_of(stack):
            code = frame.f_code
            scope = Scope("", code.co_name, code.co_filename, {**frame.f_globals, **variables} if variables else None)
            for name, value in variables.items():
                self._variable(Step("local", name), scope, value)
            self.walk.run(self.walk.budget.objects // (1 if self.walk.code.has(code.co_filename) else 2))

    def _variable(self, step: Step, scope: Scope, value: object) -> None:
        if plain_size(value) is None and self.walk.facts(value).family != "fenced":
            self.walk.put(self.walk.root(step, scope), value)

    def _threads(self) -> None:
        for thread in threading.enumerate():
            attributes = instance_dict(thread)
            if attributes.get("_ident") in self.walk.thread_frames and self.walk.thread_frames[attributes["_ident"]]:
                name, module = _job_of(thread, self.walk.facts(thread))
                if not module.startswith(("paddlemem", "IPython", "ipykernel", "debugpy", "_pydev")):
                    root = self.walk.root(Step("title", name), Scope(kind="thread"))
                    root.items += 1
                    self.walk.put(root, thread)
        self.walk.run()

    def _libraries(self, names: Collection[LibraryName]) -> None:
        for module, name in names:
            namespace = module_namespace(sys.modules.get(module))
            scope = Scope(f"{module}.", "", str(namespace.get("__file__")), namespace, "library")
            self._variable(Step("global", name), scope, namespace.get(name))
            self.walk.run(self.walk.budget.objects // 4)

    def _unnamed(self, namespaces: list[tuple[str, dict[str, Any]]]) -> None:
        walk = self.walk
        if pyplot := module_namespace(sys.modules.get("matplotlib._pylab_helpers")).get("Gcf"):
            root = walk.root(Step("title", "pyplot"), Scope(kind="figure"))
            root.items = root.own["figure"] = len(pyplot.figs)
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
