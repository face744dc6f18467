"""Copies of the standard modules that paddlemem calls in the user's process.

The program may mock `os.open` or `time.sleep`, as unit tests do. Its mock must not get our calls, nor we its answers.
Nor must our threads be greenlets, where gevent has patched the program before we came.
"""

import _thread
import json
import os
import sys
import time
from types import ModuleType
from typing import TYPE_CHECKING

__all__ = ["RLock", "allocate_lock", "get_ident", "json", "os", "start_new_thread", "time"]


def _copy(module: ModuleType) -> ModuleType:
    copy = ModuleType("")
    vars(copy).update(vars(module), __name__=f"{__name__}.{module.__name__}")  # pyfakefs finds modules by name
    vars(copy).update(getattr(sys.modules.get("gevent.monkey"), "saved", {}).get(module.__name__, {}))
    return copy


if TYPE_CHECKING:
    from threading import RLock
else:
    _thread, json, os, time = _copy(_thread), _copy(json), _copy(os), _copy(time)
    os.path, RLock = _copy(os.path), _thread.RLock

allocate_lock, get_ident, start_new_thread = _thread.allocate_lock, _thread.get_ident, _thread.start_new_thread
