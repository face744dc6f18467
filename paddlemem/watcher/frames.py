"""Which frames of a traced stack are the user's, and their source."""

import linecache
import os
from collections.abc import Sequence
from pathlib import Path

from paddlemem.run.capture import TIMED_FILES, CaptureInfo
from paddlemem.run.records import Frame

RawFrame = tuple[str, str, int]  # function, file, line
RawStack = tuple[RawFrame, ...]

_FRAMES_EACH_SIDE = 32
_LONGEST_SOURCE = 200
_OWN_FOLDER = str(Path(__file__).parents[1]) + os.sep
_OWN_WRAPPERS = ("paddlemem_hook", "paddlemem_call", "exec_module")
_LIBRARY_FOLDER_NAMES = {"site-packages", "dist-packages", "external-libraries", "to_static_tmp"}
# What is above these only started the code: IPython's machinery, or the parent that a worker was forked from.
_RUNNERS = {"run_code": "interactiveshell.py", "_worker_loop": "worker.py"}


def user_stack(innermost_first: Sequence[RawFrame], info: CaptureInfo) -> RawStack | None:
    """Outermost first, from the user's first frame on. None for paddlemem's own allocations."""
    frames = [_in_its_cell(frame, info) for frame in reversed(innermost_first)]
    runners = [i for i, (name, file, _) in enumerate(frames) if _RUNNERS.get(name) == os.path.basename(file)]
    frames = frames[runners[-1] + 1 :] if runners else frames
    if any(file.startswith(_OWN_FOLDER) and name not in _OWN_WRAPPERS for name, file, _ in frames):
        return None
    first = next((index for index, (_, file, _) in enumerate(frames) if _is_user_code(file, info)), 0)
    stack = tuple(frame for frame in frames[first:] if not frame[1].startswith(_OWN_FOLDER))
    above = up_to_user_line(stack, info)
    return (*above[-_FRAMES_EACH_SIDE:], *stack[len(above) :][-_FRAMES_EACH_SIDE:])


def up_to_user_line(stack: RawStack, info: CaptureInfo) -> RawStack:
    depths = [depth for depth, (_, file, _) in enumerate(stack, 1) if _is_user_code(file, info)]
    return stack[: max(depths, default=1)]


def describe(frame: RawFrame, info: CaptureInfo) -> Frame:
    function, file, line = frame
    if cell := info.cells.get(file):
        shown, source = cell.label, cell.lines[line - 1] if 0 < line <= len(cell.lines) else ""
    else:
        shown, source = file, linecache.getline(file, line)
    return Frame(function, shown, line, source.strip()[:_LONGEST_SOURCE] or None, _is_user_code(file, info))


def _in_its_cell(frame: RawFrame, info: CaptureInfo) -> RawFrame:
    """A function that was defined under `%%time` may be from any cell, so only top-level code is placed."""
    function, file, line = frame
    if file not in TIMED_FILES:
        return frame
    cell = info.cells.get(file)
    return (
        (function, file, line + cell.skipped_lines) if cell and function == "<module>" else (function, "<timed>", line)
    )


def _is_user_code(file: str, info: CaptureInfo) -> bool:
    if file in info.cells or file == "<stdin>":
        return True
    if file.startswith(("<", _OWN_FOLDER, *(folder + os.sep for folder in info.library_folders))):
        return False
    return file.endswith((".py", ".ipy")) and not _LIBRARY_FOLDER_NAMES.intersection(file.split(os.sep))
