"""Cuts a traced stack down to the part that is about the user's code."""

import re
from collections.abc import Sequence

from paddlemem.core.run.user_code import OWN_FOLDER, RawFrame, UserCode, first_below_runner

RawStack = tuple[RawFrame, ...]

_FRAMES_EACH_SIDE = 32
_INTERPRETER = re.compile(
    r"^(?:<unknown>|_?Py|py(?:main|object)_|(?:cfunction|method|slot|type|builtin)_|_start$|__libc_start)"
)
_INTERPRETER_FILE = re.compile(r"(?:^|/)(?:Objects|Python|Include|Modules)/|memray")
_OWN_WRAPPERS = ("paddlemem_hook", "paddlemem_call", "exec_module")


def user_stack(innermost_first: Sequence[RawFrame], code: UserCode) -> RawStack | None:
    """Outermost first, from the user's first frame on. None for paddlemem's own allocations."""
    frames = [code.in_its_cell(frame) for frame in reversed(innermost_first)]
    frames = frames[first_below_runner(frames) :]
    if any(file.startswith(OWN_FOLDER) and name not in _OWN_WRAPPERS for name, file, _ in frames):
        return None
    first = next((index for index, (_, file, _) in enumerate(frames) if code.has(file)), 0)
    stack = tuple(frame for frame in frames[first:] if not frame[1].startswith(OWN_FOLDER))
    above = up_to_user_line(stack, code)
    return (*above[-_FRAMES_EACH_SIDE:], *stack[len(above) :][-_FRAMES_EACH_SIDE:])


def is_interpreter_frame(frame: RawFrame) -> bool:
    """CPython's own C functions, which stand between every two frames that say something; and nameless ones."""
    return not frame[1].endswith(".py") and bool(_INTERPRETER.search(frame[0]) or _INTERPRETER_FILE.search(frame[1]))


def up_to_user_line(stack: RawStack, code: UserCode) -> RawStack:
    depths = [depth for depth, (_, file, _) in enumerate(stack, 1) if code.has(file)]
    return stack[: max(depths, default=1)]
