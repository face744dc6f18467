"""Reads the variables of running functions, and leaves no copy of them behind."""

import inspect
import sys
from types import FrameType
from typing import Any

from paddlemem.core.run.user_code import OWN_FOLDER, RawFrame, first_below_runner


def stacks_by_thread() -> dict[int, list[FrameType]]:
    """No variable here may name this call's own frame: that cycle would keep every frame above it, with its locals."""
    return {thread: stack_of(innermost) for thread, innermost in sys._current_frames().items()}


def stack_of(innermost: FrameType | None) -> list[FrameType]:
    """Outermost first, without paddlemem's own frames and those that only started the code."""
    frames = []
    while innermost:
        if not innermost.f_code.co_filename.startswith(OWN_FOLDER):
            frames.append(innermost)
        innermost = innermost.f_back
    frames.reverse()
    return frames[first_below_runner([place_of(frame) for frame in frames]) :]


def place_of(frame: FrameType) -> RawFrame:
    return frame.f_code.co_name, frame.f_code.co_filename, frame.f_lineno or 0


def variables_of(stack: list[FrameType]) -> list[tuple[FrameType, dict[str, Any]]]:
    """Skips a frame that a Python profiler is being told about: its variables are written back when that returns."""
    found: list[tuple[FrameType, dict[str, Any]]] = []
    for frame in reversed(stack):
        if not (found and any(value is frame for value in found[-1][1].values())):
            found.append((frame, local_variables(frame)))
    return found[::-1]


def local_variables(frame: FrameType) -> dict[str, Any]:
    code = frame.f_code
    if not code.co_flags & inspect.CO_OPTIMIZED or frame.f_trace is not None:
        return {}  # a module or a class body; or under a debugger, whose edits a reading would undo
    snapshot = frame.f_locals
    variables = dict(snapshot)
    # Before Python 3.13 the frame keeps this dict, which would keep every value alive until the function returns.
    # The references are the frame's, ours and the argument; one more, and it is the user's `locals()`.
    if type(snapshot) is dict and sys.getrefcount(snapshot) <= 3:
        for name in (*code.co_varnames, *code.co_cellvars, *code.co_freevars):
            snapshot.pop(name, None)
    return variables
