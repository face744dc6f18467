"""Events on Python 3.10 and 3.11, where each thread has one trace function.

`sys.settrace` will not do. It cannot reach a thread that is running, and around each event it copies a frame's
variables and writes them back, which keeps objects alive and undoes other threads' writes to a closure. So the trace
function is set through the C API. A ctypes callback would swallow a KeyboardInterrupt, so it is a function of that
API whose arguments fit: the interpreter's `trace(self, frame, event)` becomes `del self[frame:event]`.
"""

import contextlib
import ctypes
import sys
import threading
from collections.abc import Iterator
from types import FrameType
from typing import Any

from paddlemem.heap.gil_hold import GilHold
from paddlemem.probe.watch.events import Listener

_RETURN = 3
_EVENT_BITS = 7  # the event is an int, so the rest of its register may hold anything


class _ThreadState(ctypes.Structure):
    """The start of `PyThreadState`."""

    _fields_ = (
        ("before", ctypes.c_void_p * (3 if sys.version_info >= (3, 11) else 4)),
        ("counters", ctypes.c_int * (7 if sys.version_info >= (3, 11) else 4)),
        ("cframe", ctypes.c_void_p),
        ("c_profilefunc", ctypes.c_void_p),
        ("c_tracefunc", ctypes.c_void_p),
        ("c_profileobj", ctypes.c_void_p),
        ("c_traceobj", ctypes.c_void_p),
    )


def _api(name: str, result: Any, arguments: int) -> Any:
    return ctypes.PYFUNCTYPE(result, *[ctypes.c_void_p] * arguments)((name, ctypes.pythonapi))


_this_state = _api("PyThreadState_Get", ctypes.c_void_p, 0)
_this_interpreter = _api("PyInterpreterState_Get", ctypes.c_void_p, 0)
_first_state = _api("PyInterpreterState_ThreadHead", ctypes.c_void_p, 1)
_next_state = _api("PyThreadState_Next", ctypes.c_void_p, 1)
_set_trace = _api("_PyEval_SetTrace", ctypes.c_int, 3)
_TRACE = ctypes.cast(ctypes.pythonapi["PySequence_DelSlice"], ctypes.c_void_p).value


class TracingEvents:
    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._is_on = False

    def start(self) -> bool:
        with _other_threads_stopped():
            tracers = {_ThreadState.from_address(state).c_traceobj for state in _states()}
            if not tracers <= {None, id(self)} or threading.gettrace() not in (None, self):
                return False
            self._is_on = True
            threading.settrace(self)
            for state in _states():
                _set_trace(state, _TRACE, id(self))
        return True

    def stop(self) -> None:
        was_on, self._is_on = self._is_on, False
        if threading.gettrace() is self:
            threading.settrace(None)
        if was_on:
            with _other_threads_stopped():
                for state in _states():
                    self._leave(state)

    def is_taken(self) -> bool:
        return sys.gettrace() is not None and sys.gettrace() is not self

    def enter_thread(self) -> None:
        if self._is_on and sys.gettrace() is None:
            _set_trace(_this_state(), _TRACE, id(self))

    def __delitem__(self, arguments: slice) -> None:
        if not self._listener(sys._getframe(1), arguments.stop & _EVENT_BITS == _RETURN):
            self._leave(_this_state())

    def __call__(self, _frame: FrameType, _event: str, _argument: object) -> None:
        """As a trace function of `sys.settrace`: in a new thread, or put back by code that found it there."""
        self._leave(_this_state())
        self.enter_thread()

    def _leave(self, state: int) -> None:
        """A debugger that has taken over since stays."""
        if _ThreadState.from_address(state).c_traceobj == id(self):
            _set_trace(state, None, None)


@contextlib.contextmanager
def _other_threads_stopped() -> Iterator[None]:
    """So that none ends while their states are walked."""
    hold = GilHold("thread states")
    try:
        hold.begin()
        yield
    finally:
        hold.end()


def _states() -> Iterator[int]:
    state = _first_state(_this_interpreter())
    while state:
        yield state
        state = _next_state(state)
