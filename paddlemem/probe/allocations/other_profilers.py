"""Stops tracing before another tool uses what memray uses: the profile hook, Python's allocators, the loader's lock."""

import ctypes
import functools
import sys
import threading
import tracemalloc
from collections.abc import Callable
from types import ModuleType
from typing import Any

from paddlemem.probe.allocations.tracker import switch_lock
from paddlemem.probe.patches import BuiltInStandIn, Patches


def install(patches: Patches, profiler_starting: Callable[[], None], tracemalloc_starting: Callable[[], None]) -> None:
    patches.replace(sys, "setprofile", lambda original: _Announced(original, profiler_starting))
    for name in vars(threading).keys() & {"setprofile", "setprofile_all_threads"}:
        patches.replace(threading, name, lambda original: _Announced(original, profiler_starting))
    patches.replace(tracemalloc, "start", lambda original: _Announced(original, tracemalloc_starting))

    def announce_method(original: Any) -> object:
        return _AnnouncedMethod(original, profiler_starting)

    def announce_tracker(original: Any) -> type:
        return type(
            original.__name__, (original,), {"__enter__": announce_method(original.__enter__), "__module__": "memray"}
        )

    patches.when_imported("memray", lambda module: patches.replace(module, "Tracker", announce_tracker))
    if sys.version_info < (3, 12):  # later ones do not use the profile hook
        patches.when_imported("cProfile", lambda module: patches.replace(module.Profile, "enable", announce_method))
    patches.replace(ctypes.CDLL, "__getitem__", lambda original: _announcing_walks(original, profiler_starting))
    patches.when_imported("threadpoolctl", lambda module: _lock_library_scans(patches, module))


class _Announced(BuiltInStandIn):
    """Calls `announce`, then the original with no frame in between: a new profiler must not see ours return."""

    def __init__(self, original: Callable[..., Any], announce: Callable[[], None]) -> None:
        super().__init__(original)
        self._announce = announce

    @property
    def __call__(self) -> Callable[..., Any]:
        # While a window is open, `threading` hands memray's own hook to each new thread.
        if sys._getframe(1).f_globals.get("__name__") != "threading":
            self._announce()
        return self.__wrapped__


class _AnnouncedMethod(_Announced):
    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is None:
            return self
        self._announce()
        return self.__wrapped__.__get__(instance)


def _announcing_walks(look_up: Callable[[Any, Any], Any], announce: Callable[[], None]) -> object:
    """A Python callback of `dl_iterate_phdr` has the loader's lock and wants the GIL. memray does the reverse."""

    @functools.wraps(look_up)
    def paddlemem_hook(library: Any, name: Any) -> Any:
        if name == "dl_iterate_phdr" and not switch_lock._is_owned():  # type: ignore[attr-defined]
            announce()
        return look_up(library, name)

    return paddlemem_hook


def _lock_library_scans(patches: Patches, threadpoolctl: ModuleType) -> None:
    def locked(original: Any) -> object:
        @functools.wraps(original)
        def paddlemem_hook(*args: Any, **kwargs: Any) -> Any:
            with switch_lock:
                return original(*args, **kwargs)

        return paddlemem_hook

    for owner in [value for value in vars(threadpoolctl).values() if isinstance(value, type)]:
        for name in [name for name in vars(owner) if name.endswith("_with_dl_iterate_phdr")]:
            patches.replace(owner, name, locked)
