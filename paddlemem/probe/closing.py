"""Makes `os.close` and `os.closerange` treat paddlemem's descriptors as not open, which the program takes them to be.

memray aborts the process if one of its own is closed.
"""

import errno
import os as real_os
from collections.abc import Callable
from typing import Any

from paddlemem.core import descriptors
from paddlemem.core.unpatched import os
from paddlemem.probe.patches import Patches, like_built_in

_LARGEST_INT = 2**31 - 1


def install(patches: Patches, close_window: Callable[[], None]) -> None:
    def dup2(original: Callable[..., int], fd: int, fd2: int, inheritable: bool = True) -> int:
        if _is_plain(fd2) and not descriptors.programs_own(range(fd2, fd2 + 1)) and descriptors.is_listed(fd2):
            close_window()  # the number may be memray's
        return original(fd, fd2, inheritable)

    if descriptors.LIBC:
        patches.replace(real_os, "dup2", lambda original: _until_undone(patches, dup2, original))
        patches.replace(real_os, "close", lambda original: _until_undone(patches, _close, original))
        patches.replace(real_os, "closerange", lambda original: _until_undone(patches, _closerange, original))


def _until_undone(patches: Patches, hook: Callable[..., Any], original: Callable[..., Any]) -> object:
    """A destructor may keep the function, and call it when Python has cleared our modules."""

    def paddlemem_hook(*args: Any, **kwargs: Any) -> Any:
        return original(*args, **kwargs) if patches.is_undone else hook(original, *args, **kwargs)

    return like_built_in(original, paddlemem_hook)


def _close(original: Callable[[int], None], fd: int) -> None:
    if _is_plain(fd) and not descriptors.programs_own(range(fd, fd + 1)):
        raise OSError(errno.EBADF, os.strerror(errno.EBADF))
    original(fd)


def _closerange(original: Callable[[int, int], None], low: int, high: int, /) -> None:
    if _is_plain(low) and _is_plain(high):
        above = descriptors.above_ours()
        for number in descriptors.programs_own(range(low, min(high, above))):
            original(number, number + 1)
        if (low := max(low, above)) >= high:
            return
    original(low, high)


def _is_plain(number: object) -> bool:
    """Anything else gets Python's own error."""
    return isinstance(number, int) and 0 <= number <= _LARGEST_INT
