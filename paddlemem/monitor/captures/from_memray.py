"""Reads a memray capture, which has the birth and death of each block."""

import bisect
from pathlib import Path
from typing import TYPE_CHECKING

import memray

from paddlemem.core.run.capture import CaptureInfo
from paddlemem.core.run.user_code import RawFrame
from paddlemem.core.thresholds import MINOR_SHARE
from paddlemem.monitor.captures.frames import is_interpreter_frame, user_stack
from paddlemem.monitor.captures.native import Survivors, native_stacks
from paddlemem.monitor.captures.stack_sizes import Traced

if TYPE_CHECKING:
    from memray._memray import Interval, TemporalAllocationRecord

# Without steps, the window ends where the heap was last this close to its peak, before any clean-up.
_NEAR_PEAK_SHARE = 0.9
# Freed blocks tell how long a stack's blocks live if they are at least this share of its surviving ones' size.
_LIKE_SIZE_SHARE = 0.2
_LIFETIME_SLACK = 1.25


def read(capture: Path, info: CaptureInfo, with_native_frames: bool) -> Traced | None:
    """`with_native_frames` puts those that the capture has into every stack, and not only below the largest."""
    with memray.FileReader(capture, max_memory_records=10**6) as reader:
        snapshots = list(reader.get_memory_snapshots())
        times_s = [snapshot.time / 1000 - info.unix_origin_s for snapshot in snapshots]
        first, last = _traced_snapshots(times_s, [snapshot.heap for snapshot in snapshots], info.last_step_s)
        if last < first + 2 or times_s[last] <= times_s[first]:
            return None
        has_native, below = reader.metadata.has_native_traces, []
        traced = Traced(times_s[first], times_s[last])
        table = traced.table
        for record in reader.get_temporal_allocation_records(merge_threads=True):
            if survivors := _survivors(record.intervals, first, last):
                stack = user_stack(_trace(record, has_native and with_native_frames), info.code)
                slices = table[stack, _is_mapped(record.allocator)].surviving
                for born, size in survivors:
                    slices[traced.slice_at(times_s[born])] += size
                if has_native and stack is not None:
                    old = (size for born, size in survivors if born <= last - MINOR_SHARE * (last - first))
                    below.append(Survivors(stack, sum(old), record))
        traced.native = native_stacks(capture, below, info.code)
        for held in reader.get_high_watermark_allocation_records(merge_threads=True):
            table[user_stack(held.stack_trace(), info.code), _is_mapped(held.allocator)].peak += held.size
    return traced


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

    The others may still be freed in their turn, as in a ring buffer.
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
