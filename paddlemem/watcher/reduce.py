"""Boils a memray capture down to a HeapWindow. Runs in its own process: the reader is greedy and holds the GIL."""

import bisect
import linecache
import os
import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import memray

from paddlemem.run.capture import CaptureInfo
from paddlemem.run.codec import encode_record
from paddlemem.run.records import Frame, HeapWindow, TracedStack

_RawFrame = tuple[str, str, int]
_Stack = tuple[_RawFrame, ...]

_SLICES = 12
_MOST_STACKS = 120
_DEEPEST_STACK = 64
_LONGEST_SOURCE = 200
# Without steps, the window ends where the heap was last this close to its peak, before any clean-up.
_NEAR_PEAK_SHARE = 0.9
_OWN_FOLDER = str(Path(__file__).parents[1]) + os.sep
_OWN_WRAPPERS = ("paddlemem_hook", "exec_module")
_LIBRARY_FOLDER_NAMES = {"site-packages", "dist-packages", "external-libraries", "to_static_tmp"}


def main(_run_path: str, capture_path: str) -> None:
    capture = Path(capture_path)
    if window := reduce(capture, CaptureInfo.load(capture)):
        sys.stdout.write(encode_record(window))


def reduce(capture: Path, info: CaptureInfo) -> HeapWindow | None:
    """None if the window was too short to hold anything."""
    with memray.FileReader(capture, max_memory_records=10**6) as reader:
        snapshots = list(reader.get_memory_snapshots())
        times_s = [snapshot.time / 1000 - info.unix_origin_s for snapshot in snapshots]
        heaps = [snapshot.heap for snapshot in snapshots]
        # Snapshots begin during memray's slow start, before it sees anything.
        first = max(next((index for index, heap in enumerate(heaps) if heap), 0) - 1, 0)
        last = _last_snapshot(times_s, heaps, info.last_step_s)
        if last < first + 2 or times_s[last] <= times_s[first]:
            return None
        start_s = times_s[first]
        slice_s = (times_s[last] - start_s) / _SLICES
        surviving: dict[_Stack | None, list[int]] = defaultdict(lambda: [0] * _SLICES)
        for record in reader.get_temporal_allocation_records(merge_threads=True):
            slices = None
            for interval in record.intervals:
                born, freed = interval.allocated_before_snapshot, interval.deallocated_before_snapshot
                if first <= born <= last and (freed is None or freed > last):
                    slices = slices or surviving[_user_stack(record.stack_trace(), info)]
                    slices[min(int((times_s[born] - start_s) / slice_s), _SLICES - 1)] += interval.n_bytes
        at_peak: Counter[_Stack | None] = Counter()
        for held in reader.get_high_watermark_allocation_records(merge_threads=True):
            at_peak[_user_stack(held.stack_trace(), info)] += held.size

    survivors = Counter({stack: sum(slices) for stack, slices in surviving.items()})
    largest = [stack for sizes in (survivors, at_peak) for stack, _ in sizes.most_common(_MOST_STACKS)]
    frames: dict[_RawFrame, int] = {}
    rows: dict[_Stack, tuple[list[int], int]] = {}
    for stack in {*survivors, *at_peak}:
        if stack is not None:
            # Small stacks are cut at the user's line, so that many of them still add up.
            key = stack if stack in largest else _up_to_user_line(stack, info)
            slices, peak = rows.get(key, ([0] * _SLICES, 0))
            rows[key] = ([a + b for a, b in zip(slices, surviving[stack], strict=True)], peak + at_peak[stack])
    ranked = sorted(rows.items(), key=lambda row: (-max(sum(row[1][0]), row[1][1]), row[0]))[: 3 * _MOST_STACKS]
    stacks = tuple(
        TracedStack(tuple(frames.setdefault(frame, len(frames)) for frame in stack), tuple(slices), peak)
        for stack, (slices, peak) in ranked
    )
    return HeapWindow(info.pid, start_s, times_s[last], tuple(_describe(frame, info) for frame in frames), stacks)


def _last_snapshot(times_s: list[float], heaps: list[int], last_step_s: float | None) -> int:
    if last_step_s is not None:
        return bisect.bisect_right(times_s, last_step_s) - 1
    least = _NEAR_PEAK_SHARE * max(heaps, default=0)
    return max((index for index, heap in enumerate(heaps) if heap >= least), default=0)


def _user_stack(innermost_first: Sequence[_RawFrame], info: CaptureInfo) -> _Stack | None:
    """Outermost first, from the user's first frame on. None for paddlemem's own allocations."""
    frames = list(reversed(innermost_first))
    runners = [i for i, (name, file, _) in enumerate(frames) if name == "run_code" and "interactiveshell" in file]
    if runners:
        frames = frames[runners[-1] + 1 :]
    if any(file.startswith(_OWN_FOLDER) and name not in _OWN_WRAPPERS for name, file, _ in frames):
        return None
    first = next((index for index, (_, file, _) in enumerate(frames) if _is_user_code(file, info)), 0)
    frames = [frame for frame in frames[first:] if not frame[1].startswith(_OWN_FOLDER)]
    if len(frames) > _DEEPEST_STACK:
        user_line = _up_to_user_line(tuple(frames), info)[-_DEEPEST_STACK // 2 :]
        below = frames[len(_up_to_user_line(tuple(frames), info)) :]
        return (*user_line, *below[-_DEEPEST_STACK // 2 :])
    return tuple(frames)


def _up_to_user_line(stack: _Stack, info: CaptureInfo) -> _Stack:
    depths = [depth for depth, (_, file, _) in enumerate(stack, 1) if _is_user_code(file, info)]
    return stack[: max(depths, default=1)]


def _is_user_code(file: str, info: CaptureInfo) -> bool:
    if file in info.cells or file == "<stdin>":
        return True
    if file.startswith(("<", _OWN_FOLDER, *(folder + os.sep for folder in info.library_folders))):
        return False
    return file.endswith((".py", ".ipy")) and not _LIBRARY_FOLDER_NAMES.intersection(file.split(os.sep))


def _describe(frame: _RawFrame, info: CaptureInfo) -> Frame:
    function, file, line = frame
    if cell := info.cells.get(file):
        shown, source = cell.label, cell.lines[line - 1] if 0 < line <= len(cell.lines) else ""
    else:
        shown, source = file, linecache.getline(file, line)
    return Frame(function, shown, line, source.strip()[:_LONGEST_SOURCE] or None, _is_user_code(file, info))
