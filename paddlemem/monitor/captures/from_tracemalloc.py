"""Reads the marks of a tracemalloc window. They tell how much each stack holds, but not which of its blocks."""

import functools
import itertools
import linecache
from pathlib import Path
from types import CodeType

from paddlemem.core.run.capture import CaptureInfo, Marks
from paddlemem.core.run.codec import from_json
from paddlemem.core.run.user_code import UserCode
from paddlemem.monitor.captures.frames import user_stack
from paddlemem.monitor.captures.stack_sizes import SLICES, Traced

_LEAST_MARKS = 4


def read(capture: Path, info: CaptureInfo) -> Traced | None:
    text = capture.read_bytes()  # empty if the process was killed in the window
    window = from_json(Marks, text) if text else None
    if window is None or len(window.marks) < _LEAST_MARKS:
        return None
    marks, traced = window.marks, Traced(window.start_s, window.marks[-1].at_s)
    times_s = [window.start_s, *(mark.at_s for mark in marks)]
    sizes = [dict(mark.sizes) for mark in marks]
    fullest = max(sizes, key=lambda each: sum(each.values()))
    for number, places in enumerate(window.stacks):
        frames = [(_function_at(file, line, info.code), file, line) for file, line in places]
        row = traced.table[user_stack(frames, info.code), False]
        row.peak += fullest.get(number, 0)
        rises = kept_rises([each.get(number, 0) for each in sizes], [mark.is_after_span for mark in marks])
        for rise, (start_s, end_s) in zip(rises, itertools.pairwise(times_s), strict=True):
            for index in range(SLICES):
                row.surviving[index] += round(rise * traced.share_in_slice(start_s, end_s, index))
    return traced


def kept_rises(levels: list[int], are_after_span: list[bool]) -> list[int]:
    """How much a stack added before each mark, and kept to the end.

    What the first step adds only replaces blocks from before the window. So does a ring buffer, until it stops rising.
    """
    floors = [*itertools.accumulate(reversed(levels), min)][::-1]
    rises = [after - before for before, after in itertools.pairwise([0, *floors])]
    is_still_rising = any(rises[len(rises) * 2 // 3 :])
    return [
        rise if is_after_span or (index and is_still_rising) else 0
        for index, (rise, is_after_span) in enumerate(zip(rises, are_after_span, strict=True))
    ]


def _function_at(file: str, line: int, code: UserCode) -> str:
    """tracemalloc keeps no names."""
    cell = code.cells.get(file)
    return _functions_by_line(file, cell and cell.lines).get(line, "<module>")


@functools.cache
def _functions_by_line(file: str, cell_lines: tuple[str, ...] | None) -> dict[int, str]:
    source = "\n".join(line.rstrip("\n") for line in cell_lines or linecache.getlines(file))
    try:
        codes = [compile(source, file, "exec")]
    except (SyntaxError, ValueError):
        return {}
    names: dict[int, str] = {}
    for code in codes:  # outermost first, so that the innermost wins
        codes += (constant for constant in code.co_consts if isinstance(constant, CodeType))
        names |= {line: code.co_name for _, _, line in code.co_lines() if line}
    return names
