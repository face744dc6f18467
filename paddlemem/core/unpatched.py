"""Copies of the standard modules that paddlemem calls in the user's process.

The program may mock `os.open` or `time.sleep`, as unit tests do. Its mock must not get our calls, nor we its answers.
"""

import _thread
import json
import os
import time
from types import ModuleType
from typing import TYPE_CHECKING

__all__ = ["get_ident", "json", "os", "time"]


def _copy(module: ModuleType) -> ModuleType:
    copy = ModuleType("")
    vars(copy).update(vars(module), __name__=f"{__name__}.{module.__name__}")  # pyfakefs finds modules by name
    return copy


get_ident = _thread.get_ident  # gevent's names a greenlet

if not TYPE_CHECKING:
    json, os, time = _copy(json), _copy(os), _copy(time)
    os.path = _copy(os.path)
