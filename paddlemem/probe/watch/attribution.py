"""Which thread's line made a change that was noticed at an event."""

import dis
import sys
from collections.abc import Collection, Mapping
from types import CodeType, FrameType

from paddlemem.core.run.user_code import RawFrame, UserCode, shown_frames
from paddlemem.core.unpatched import get_ident

Place = tuple[CodeType, int | None, float]  # the code and line that a thread has been running, and since when
Stack = tuple[RawFrame, ...]  # outermost first


def current_places() -> dict[int, Place]:
    return {thread: (frame.f_code, frame.f_lineno, 0.0) for thread, frame in sys._current_frames().items()}


def storing_stack(
    frame: FrameType, places: Mapping[int, Place], names: Collection[str], code: UserCode
) -> tuple[Stack, bool]:
    """`places` has the threads that may have done it. Also says whether the answer is sure.

    A line that names the holder comes first, then a thread that runs the user's code, then the one that noticed.
    """
    this, ranked = get_ident(), []
    for thread, place in places.items():
        if stack := _stack(frame if thread == this else sys._current_frames().get(thread), place):
            rank = len(places) > 1 and _mentions(place, names), any(code.has(file) for _, file, _ in stack)
            ranked.append((rank, thread == this, stack))
    rank, is_this, stack = max(ranked, default=((False, False), False, ()))
    return stack, is_this and sum(other == rank for other, _, _ in ranked) == 1


def _stack(frame: FrameType | None, place: Place) -> Stack:
    """As it was before the event: a call has added a frame since, and a new line has changed one."""
    while frame and frame.f_code is not place[0]:
        frame = frame.f_back
    found: list[RawFrame] = []
    while frame:
        found.append((frame.f_code.co_name, frame.f_code.co_filename, (frame.f_lineno if found else place[1]) or 0))
        frame = frame.f_back
    return tuple(shown_frames(found[::-1]))


def _mentions(place: Place, names: Collection[str]) -> bool:
    code, line, _ = place
    if {*code.co_names, *code.co_varnames, *code.co_cellvars, *code.co_freevars}.isdisjoint(names):
        return False
    offsets = {offset for start, end, each in code.co_lines() if each == line for offset in range(start, end)}
    values = (each.argval for each in dis.get_instructions(code) if each.offset in offsets)
    return any(name in names for value in values for name in (value if type(value) is tuple else (value,)))
