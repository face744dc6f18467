"""Reduces a capture to a HeapWindow. Runs in its own process: memray's reader takes much memory and holds the GIL."""

import os
import sys
from collections import defaultdict
from pathlib import Path

from paddlemem.core.run.capture import CaptureInfo
from paddlemem.core.run.codec import encode_record
from paddlemem.core.run.folder import RunFolder
from paddlemem.core.run.records import HeapWindow, NativeStack, TracedStack
from paddlemem.core.run.user_code import RawFrame, UserCode
from paddlemem.monitor.captures import from_tracemalloc
from paddlemem.monitor.captures.frames import RawStack, up_to_user_line
from paddlemem.monitor.captures.stack_sizes import Sizes, Traced

_WHOLE_STACKS = 200
_MOST_STACKS = 360
# Smaller stacks change nothing that is shown.
_SMALLEST_SHARE = 0.0005


def main(run_path: str, capture_path: str) -> None:
    os.environ.pop("DEBUGINFOD_URLS", None)  # memray would ask those servers for symbols
    capture = Path(capture_path)
    if window := reduce(capture, CaptureInfo.load(capture), RunFolder.open(run_path).manifest.native):
        sys.stdout.write(encode_record(window))


def reduce(capture: Path, info: CaptureInfo, with_native_frames: bool = False) -> HeapWindow | None:
    """None if the window was too short to hold anything."""
    if info.tracer == "memray":
        from paddlemem.monitor.captures import from_memray

        traced = from_memray.read(capture, info, with_native_frames)
    else:
        traced = from_tracemalloc.read(capture, info)
    if traced is None:
        return None
    places: dict[RawFrame, int] = {}
    stacks = tuple(
        TracedStack(tuple(places.setdefault(f, len(places)) for f in stack), tuple(sizes.surviving), sizes.peak, mapped)
        for stack, mapped, sizes in _largest(traced, info.code)
    )
    native = tuple(
        NativeStack(tuple(places.setdefault(f, len(places)) for f in stack), *below)
        for stack, below in traced.native.items()
    )
    frames, sees_native = tuple(info.code.describe(frame) for frame in places), info.tracer == "memray"
    return HeapWindow(info.pid, traced.start_s, traced.end_s, frames, stacks, info.worker_of, sees_native, native)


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
