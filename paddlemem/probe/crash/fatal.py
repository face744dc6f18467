"""Has `faulthandler` write each thread's stack to a file at a fatal signal, before Paddle's own handler runs.

Paddle's import replaces the handlers of a `faulthandler` that is on, which still takes itself to be installed.
"""

import contextlib
import ctypes
import faulthandler
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from paddlemem.core.descriptors import LIBC, Descriptor
from paddlemem.core.unpatched import os
from paddlemem.probe.patches import Patches, like_built_in

_Action = ctypes.c_size_t * 32  # large enough for a `struct sigaction`, which begins with the handler
_APPENDING = os.O_WRONLY | os.O_CREAT | os.O_APPEND
_SIGNALS = ("SIGSEGV", "SIGFPE", "SIGABRT", "SIGBUS", "SIGILL")


class FatalSignals:
    def __init__(self, path: Path, patches: Patches) -> None:
        self._path, self._patches = path, patches
        self._enable = faulthandler.enable
        self._descriptor: Descriptor | None = None
        self._ours: dict[int, Any] = {}  # empty unless faulthandler is writing for us
        self._was_on = False

    def arm(self) -> None:
        """Again after Paddle's import. A faulthandler of the user's that is still working is left alone."""
        was_on, actions = faulthandler.is_enabled(), _actions()
        if was_on and not _is_paddles(actions[signal.SIGSEGV]):
            return
        if self._descriptor is None:
            self._descriptor = Descriptor.open(self._path, _APPENDING)
        self._was_on |= was_on and not self._ours
        faulthandler.disable()
        _install(actions)
        self._enable(self._descriptor.number)
        self._ours = _actions()
        self._patches.replace(faulthandler, "enable", self._handing_over)

    def check_file(self) -> None:
        """Native code may have closed it, and its number may be a file of the program's by the time of a crash."""
        if self._ours and self._descriptor and not self._descriptor.is_intact:
            self._descriptor = Descriptor.open(self._path, _APPENDING)
            self._enable(self._descriptor.number)

    def disarm(self) -> None:
        ours, self._ours = self._ours, {}
        if ours:
            later = {number: action for number, action in _actions().items() if action[0] != ours[number][0]}
            faulthandler.disable()
            actions = {**_actions(), **later}
            if self._was_on and sys.__stderr__:
                with contextlib.suppress(OSError, ValueError):
                    self._enable(sys.__stderr__)
            _install(actions)
        descriptor, self._descriptor = self._descriptor, None
        if descriptor:
            descriptor.close()

    def _handing_over(self, enable: Callable[..., None]) -> object:
        def paddlemem_hook(*args: Any, **kwargs: Any) -> None:
            enable(*args, **kwargs)
            self._ours = {}

        return like_built_in(enable, paddlemem_hook)


def _actions() -> dict[int, Any]:
    actions = {int(getattr(signal, name)): _Action() for name in _SIGNALS}
    for number, action in actions.items():
        LIBC.sigaction(number, None, action)
    return actions


def _install(actions: dict[int, Any]) -> None:
    for number, action in actions.items():
        LIBC.sigaction(number, action, None)


def _is_paddles(action: Any) -> bool:
    paddle_file, found = getattr(sys.modules.get("paddle"), "__file__", None), (ctypes.c_char_p * 4)()
    if not (paddle_file and LIBC.dladdr(ctypes.c_void_p(action[0]), found)):
        return False
    return Path(os.fsdecode(found[0] or b"")).resolve().is_relative_to(Path(paddle_file).resolve().parent)
