"""Reads one variable of a frame. Before Python 3.13, `f_locals` copies them all, and the frame keeps the copy."""

import ctypes
import operator
import sys
from types import CellType, CodeType, FrameType
from typing import Any

_WORD = ctypes.sizeof(ctypes.c_void_p)


class _Slots(ctypes._Pointer):  # type: ignore[type-arg]
    _type_ = ctypes.py_object
    frame: FrameType  # whose memory this points into


def has_variable(code: CodeType, name: str) -> bool:
    return name in code.co_varnames or name in code.co_cellvars or name in code.co_freevars


def reader_of(frame: FrameType, name: str) -> tuple[object, list[tuple[Any, ...]]]:
    """An object with one reference to the frame, as `.frame`, and the C calls that lead from it to the value.

    Each call is a function and the arguments that follow its first. They raise if the variable is not set.
    """
    if sys.version_info >= (3, 12):
        return FrameReference(frame), [(operator.attrgetter("frame"),), (_get_variable, name)]
    code = frame.f_code
    is_cell = name in code.co_cellvars or name in code.co_freevars
    if sys.version_info >= (3, 11):
        # The frame's second field points to its variables, which follow eight pointers and eight bytes.
        slots = _Slots.from_address(id(frame) + object.__basicsize__ + _WORD)
        names = list(dict.fromkeys((*code.co_varnames, *code.co_cellvars, *code.co_freevars)))
        index = 8 + 8 // _WORD + names.index(name)
    else:
        slots = ctypes.cast(id(frame) + FrameType.__basicsize__ - _WORD, _Slots)
        cells = (*code.co_cellvars, *code.co_freevars)
        index = code.co_nlocals + cells.index(name) if is_cell else code.co_varnames.index(name)
    slots.frame = frame
    return slots, [(operator.getitem, index), *[(vars(CellType)["cell_contents"].__get__,)] * is_cell]


def value_of(frame: FrameType | None, name: str) -> object:
    """None if there is no such variable."""
    if frame is None or not has_variable(frame.f_code, name):
        return None
    value, calls = reader_of(frame, name)
    for function, *arguments in calls:
        value = function(value, *arguments)
    return value


class FrameReference:
    def __init__(self, frame: FrameType) -> None:
        self.frame = frame


if sys.version_info >= (3, 12):
    _get_variable = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object, ctypes.py_object)(
        ("PyFrame_GetVar", ctypes.pythonapi)
    )
