"""Changes to other people's modules and classes, all of which can be undone."""

import functools
import pkgutil
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, cast

_INHERITED = object()


class Patches:
    def __init__(self) -> None:
        self._made: dict[tuple[Any, str], tuple[object, object]] = {}
        self._finder, self.is_undone = _ImportWatcher(), False

    def replace(self, owner: Any, name: str, make: Callable[[Any], object]) -> None:
        """Sets `owner.name` to `make(its present value)`, unless that was done before."""
        if (owner, name) not in self._made:
            replacement = make(getattr(owner, name))
            if isinstance(replacement, BuiltInStandIn):
                home = f"{owner.__module__}:{owner.__name__}." if isinstance(owner, type) else f"{owner.__name__}:"
                replacement.known_as = home + name
            self._made[owner, name] = (vars(owner).get(name, _INHERITED), replacement)
            setattr(owner, name, replacement)

    def when_imported(self, name: str, patch: Callable[[ModuleType], object]) -> None:
        if module := sys.modules.get(name):
            patch(module)
            return
        self._finder.waiting[name] = patch
        if self._finder not in sys.meta_path:
            sys.meta_path.insert(0, self._finder)

    def undo(self) -> None:
        self.is_undone = True
        self._finder.waiting.clear()
        # A new list, since an import may be walking the old one.
        sys.meta_path = [finder for finder in sys.meta_path if finder is not self._finder]
        while self._made:
            (owner, name), (original, replacement) = self._made.popitem()
            if vars(owner).get(name) is not replacement:
                continue  # someone wrapped ours, and theirs must stay
            if original is _INHERITED:
                delattr(owner, name)
            else:
                setattr(owner, name, original)


class BuiltInStandIn:
    """Takes the place of a module's function. Like a built-in one it is no method in a class, and pickles by name."""

    def __init__(self, original: Callable[..., Any]) -> None:
        self.__wrapped__, self.known_as = original, ""
        functools.update_wrapper(cast(Any, self), original, updated=())

    def __reduce__(self) -> tuple[Any, ...]:
        return pkgutil.resolve_name, (self.known_as,)

    def __repr__(self) -> str:
        return repr(self.__wrapped__)


def like_built_in(original: Callable[..., Any], hook: Callable[..., Any]) -> object:
    return type("paddlemem_hook", (BuiltInStandIn,), {"__call__": staticmethod(hook)})(original)


class _ImportWatcher:
    """Calls back after a module's import. wrapt has such hooks, but they cannot be removed."""

    def __init__(self) -> None:
        self.waiting: dict[str, Callable[[ModuleType], object]] = {}

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        # Out of the table while the others are asked, since some of them ask every finder in turn.
        patch = self.waiting.pop(name, None)
        if patch is None:
            return None
        try:
            finders = (finder for finder in sys.meta_path if hasattr(finder, "find_spec"))
            spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        finally:
            self.waiting[name] = patch
        if spec and hasattr(spec.loader, "exec_module"):
            spec.loader = _NotifyingLoader(spec, self)  # type: ignore[assignment]
        return spec


class _NotifyingLoader:
    def __init__(self, spec: ModuleSpec, watcher: _ImportWatcher) -> None:
        self._spec, self._watcher = spec, watcher
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        if patch := self._watcher.waiting.pop(self._spec.name, None):
            patch(module)
