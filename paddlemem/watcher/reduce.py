"""Boils a memray capture down to a HeapWindow. Runs in its own process: the reader is greedy and holds the GIL."""

import bisect
import sys
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import memray

from paddlemem.run.capture import CaptureInfo
from paddlemem.run.code import RawFrame, UserCode
from paddlemem.run.codec import encode_record
from paddlemem.run.records import HeapWindow, TracedStack
from paddlemem.watcher.frames import RawStack, is_interpreter_frame, up_to_user_line, user_stack

if TYPE_CHECKING:
    from memray._memray import Interval, TemporalAllocationRecord

_SLICES = 12
_WHOLE_STACKS = 200
_MOST_STACKS = 360
# Smaller stacks change nothing that is shown.
_SMALLEST_SHARE = 0.0005
# Without steps, the window ends where the heap was last this close to its peak, before any clean-up.
_NEAR_PEAK_SHARE = 0.9
# Freed blocks tell how long a stack's blocks live if they are at least this share of its surviving ones' size.
_LIKE_SIZE_SHARE = 0.2
_LIFETIME_SLACK = 1.25


@dataclass
class _Sizes:
    surviving: list[int] = field(default_factory=lambda: [0] * _SLICES)
    peak: int = 0

    @property
    def weight(self) -> int:
        return max(sum(self.surviving), self.peak)


# By stack and whether the memory is mapped. paddlemem's own allocations have the stack None.
_Table = dict[tuple[RawStack | None, bool], _Sizes]


def main(_run_path: str, capture_path: str) -> None:
    capture = Path(capture_path)
    if window := reduce(capture, CaptureInfo.load(capture)):
        sys.stdout.write(encode_record(window))


def reduce(capture: Path, info: CaptureInfo) -> HeapWindow | None:
    """None if the window was too short to hold anything."""
    table: _Table = defaultdict(_Sizes)
    with memray.FileReader(capture, max_memory_records=10**6) as reader:
        snapshots = list(reader.get_memory_snapshots())
        times_s = [snapshot.time / 1000 - info.unix_origin_s for snapshot in snapshots]
        first, last = _traced_snapshots(times_s, [snapshot.heap for snapshot in snapshots], info.last_step_s)
        if last < first + 2 or times_s[last] <= times_s[first]:
            return None
        is_native = reader.metadata.has_native_traces
        slice_s = (times_s[last] - times_s[first]) / _SLICES
        for record in reader.get_temporal_allocation_records(merge_threads=True):
            if survivors := _survivors(record.intervals, first, last):
                slices = table[user_stack(_trace(record, is_native), info.code), _is_mapped(record.allocator)].surviving
                for born, size in survivors:
                    slices[min(int((times_s[born] - times_s[first]) / slice_s), _SLICES - 1)] += size
        for held in reader.get_high_watermark_allocation_records(merge_threads=True):
            table[user_stack(held.stack_trace(), info.code), _is_mapped(held.allocator)].peak += held.size

    places: dict[RawFrame, int] = {}
    stacks = tuple(
        TracedStack(tuple(places.setdefault(f, len(places)) for f in stack), tuple(sizes.surviving), sizes.peak, mapped)
        for stack, mapped, sizes in _largest(table, info.code)
    )
    frames = tuple(info.code.describe(frame) for frame in places)
    return HeapWindow(info.pid, times_s[first], times_s[last], frames, stacks, info.worker_of)


def _trace(record: "TemporalAllocationRecord", is_native: bool) -> list[RawFrame]:
    if not is_native:
        return record.stack_trace()
    return [frame for frame in record.hybrid_stack_trace() if not is_interpreter_frame(frame)]


def _traced_snapshots(times_s: list[float], heaps: list[int], last_step_s: float | None) -> tuple[int, int]:
    # Snapshots begin during memray's slow start, before it sees anything.
    first = max(next((index for index, heap in enumerate(heaps) if heap), 0) - 1, 0)
    if last_step_s is not None:
        return first, bisect.bisect_right(times_s, last_step_s) - 1
    least = _NEAR_PEAK_SHARE * max(heaps, default=0)
    return first, max((index for index, heap in enumerate(heaps) if heap >= least), default=0)


def _survivors(intervals: "list[Interval]", first: int, last: int) -> list[tuple[int, int]]:
    """Birth and size of one stack's blocks that are alive at `last`, and have outlived those that it let go.

    The others are waiting their turn, as in a ring buffer.
    """
    alive, freed = [], []
    for interval in intervals:
        born, died = interval.allocated_before_snapshot, interval.deallocated_before_snapshot
        if died is not None and died <= last:
            freed.append((died - born, interval.n_bytes))
        elif first <= born <= last:
            alive.append((born, interval.n_bytes))
    least_bytes = _LIKE_SIZE_SHARE * max((size for _, size in alive), default=0)
    lifetime = max((length for length, size in freed if size >= least_bytes), default=0)
    return [(born, size) for born, size in alive if last - born >= _LIFETIME_SLACK * lifetime]


def _is_mapped(allocator: int) -> bool:
    return allocator == memray.AllocatorType.MMAP


def _largest(table: _Table, code: UserCode) -> list[tuple[RawStack, bool, _Sizes]]:
    """Small stacks are cut at the user's line, so that many of them still add up."""
    least = _SMALLEST_SHARE * max((sum(sizes.surviving) for sizes in table.values()), default=0)
    merged: dict[tuple[RawStack, bool], _Sizes] = defaultdict(_Sizes)
    for rank, ((stack, mapped), sizes) in enumerate(sorted(table.items(), key=lambda row: -row[1].weight)):
        if stack is not None:
            is_whole = rank < _WHOLE_STACKS and sizes.weight >= least
            total = merged[stack if is_whole else up_to_user_line(stack, code), mapped]
            total.surviving = [ours + theirs for ours, theirs in zip(total.surviving, sizes.surviving, strict=True)]
            total.peak += sizes.peak
    return sorted(((*key, sizes) for key, sizes in merged.items()), key=lambda row: -row[2].weight)[:_MOST_STACKS]
