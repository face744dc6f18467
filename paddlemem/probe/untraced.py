"""Runs paddlemem's own work out of sight of the thread's profile and trace functions."""

import ctypes
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

# Through a prototype of our own, since the program may set types on the functions of `ctypes.pythonapi`.
_CAN_SUSPEND = hasattr(ctypes.pythonapi, "PyThreadState_EnterTracing")  # from Python 3.11
if _CAN_SUSPEND:
    _this_thread = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThreadState_Get", ctypes.pythonapi))
    _suspend = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(("PyThreadState_EnterTracing", ctypes.pythonapi))
    _resume = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(("PyThreadState_LeaveTracing", ctypes.pythonapi))


def untraced(work: Callable[[], T]) -> T:
    """memray's profile function would make `work` three times as slow.

    Only while the GIL is held: a window that opened meanwhile would never hear of these frames' return. For the same
    reason this is no context manager, since tracing must resume in the frame that suspended it.
    """
    if not _CAN_SUSPEND:
        return work()
    thread = _this_thread()
    suspended: list[None] = []
    try:
        suspended += map(_suspend, [thread])  # in one instruction, which no interrupt can split
        return work()
    finally:
        if suspended:
            _resume(thread)
