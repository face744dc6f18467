"""Reduces a capture to a HeapWindow. Runs in its own process: memray's reader takes much memory and holds the GIL."""

import sys
from collections import defaultdict
from pathlib import Path

from paddlemem.core.run.capture import CaptureInfo
from paddlemem.core.run.codec import encode_record
from paddlemem.core.run.records import HeapWindow, TracedStack
from paddlemem.core.run.user_code import RawFrame, UserCode
from paddlemem.monitor.captures.frames import RawStack, up_to_user_line
from paddlemem.monitor.captures.stack_sizes import Sizes, Traced

_WHOLE_STACKS = 200
_MOST_STACKS = 360
# Smaller stacks change nothing that is shown.
_SMALLEST_SHARE = 0.0005


def main(_run_path: str, capture_path: str) -> None:
    capture = Path(capture_path)
    if window := reduce(capture, CaptureInfo.load(capture)):
        sys.stdout.write(encode_record(window))


def reduce(capture: Path, info: CaptureInfo) -> HeapWindow | None:
    """None if the window was too short to hold anything."""
    if info.tracer == "memray":
        from paddlemem.monitor.captures.from_memray import read
    else:
        from paddlemem.monitor.captures.from_tracemalloc import read
    if (traced := read(capture, info)) is None:
        return None
    places: dict[RawFrame, int] = {}
    stacks = tuple(
        TracedStack(tuple(places.setdefault(f, len(places)) for f in stack), tuple(sizes.surviving), sizes.peak, mapped)
        for stack, mapped, sizes in _largest(traced, info.code)
    )
    frames = tuple(info.code.describe(frame) for frame in places)
    return HeapWindow(info.pid, traced.start_s, traced.end_s, frames, stacks, info.worker_of, info.tracer == "memray")


def _largest(traced: Traced, code: UserCode) -> list[tuple[RawStack, bool, Sizes]]:
    """Small stacks are cut at the user's line, so that many of them still add up."""
    least = _SMALLEST_SHARE * max((sum(sizes.surviving) for sizes in traced.table.values()), default=0)
    merged: dict[tuple[RawStack, bool], Sizes] = defaultdict(Sizes)
    for rank, ((stack, mapped), sizes) in enumerate(sorted(traced.table.items(), key=lambda row: -row[1].weight)):
        if stack is not None:
            is_whole = rank < _WHOLE_STACKS and sizes.weight >= least
            total = merged[stack if is_whole else up_to_user_line(stack, code), mapped]
            total.surviving = [ours + theirs for ours, theirs in zip(total.surviving, sizes.surviving, strict=True)]
            total.peak += sizes.peak
    return sorted(((*key, sizes) for key, sizes in merged.items()), key=lambda row: -row[2].weight)[:_MOST_STACKS]
