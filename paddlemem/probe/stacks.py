"""What a thread is doing, read from its stack. Only code objects are kept, never frames."""

import sys
import threading
from types import CodeType, FrameType, FunctionType
from typing import Literal

from paddlemem.core.unpatched import get_ident, os

ThreadState = Literal["importing", "building", "model", "other", "exiting"]

_PADDLE_FOLDER = f"{os.sep}paddle{os.sep}"
_LAYER_FILE = os.path.join("paddle", "nn", "layer", "layers.py")
_OPS_FOLDER = os.path.join("paddle", "nn", "functional", "")


class UserThread:
    """The thread that runs the program."""

    def __init__(self, ident: int) -> None:
        self._id = ident
        self._imports_around_work = sum(map(_is_import, _codes(sys._current_frames().get(ident))))

    def is_working_here(self) -> None:
        """A module may train while it is imported, so the imports that are under way now are not set-up."""
        if get_ident() == self._id:
            self._imports_around_work = sum(map(_is_import, _codes(sys._getframe())))

    def doing(self) -> ThreadState:
        codes = _codes(sys._current_frames().get(self._id))
        if not codes and getattr(threading, "_SHUTTING_DOWN", False):
            return "exiting"  # in a native `atexit` function, such as the one that frees Paddle's compiled programs
        imports = sum(map(_is_import, codes))
        self._imports_around_work = min(self._imports_around_work, imports)
        if imports > self._imports_around_work:
            return "importing"
        if any(map(_builds_paddle_object, codes)):
            return "building"
        in_layer = any(code.co_name == "__call__" and code.co_filename.endswith(_LAYER_FILE) for code in codes)
        return "model" if in_layer else "other"


def any_thread_walks_libraries() -> bool:
    """Such a thread holds the loader's lock and wants the GIL, while memray's start does the reverse."""
    stacks = [_codes(frame) for frame in sys._current_frames().values()]
    # A thread that has just been started is not in its function yet.
    targets = [vars(thread).get("_target") for thread in threading.enumerate()]
    stacks.append([target.__code__ for target in targets if type(target) is FunctionType])
    return any("dl_iterate_phdr" in code.co_names for codes in stacks for code in codes)


def any_thread_is_in_paddle() -> bool:
    """In a layer, or in an op that was called without one."""
    codes = (code for frame in sys._current_frames().values() for code in _codes(frame))
    return any(code.co_filename.endswith(_LAYER_FILE) or _OPS_FOLDER in code.co_filename for code in codes)


def _codes(frame: FrameType | None) -> list[CodeType]:
    codes = []
    while frame:
        codes.append(frame.f_code)
        frame = frame.f_back
    return codes


def _is_import(code: CodeType) -> bool:
    return code.co_name == "_find_and_load" and "importlib" in code.co_filename


def _builds_paddle_object(code: CodeType) -> bool:
    return code.co_name in ("__init__", "create_parameter") and _PADDLE_FOLDER in code.co_filename
