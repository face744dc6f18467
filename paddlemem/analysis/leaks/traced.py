"""The lines whose allocations survived in the traced windows, and their share of the growth."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from paddlemem.analysis.leaks.shapes import Shapes
from paddlemem.core.floor import interpolate
from paddlemem.core.run.reader import ProcessLog
from paddlemem.core.run.records import Frame, HeapWindow, NativeFrame
from paddlemem.core.thresholds import (
    CLEAR_RATIO,
    ERROR_SHARE,
    MINOR_SHARE,
    MOST_SUSPECTS,
    NEGLIGIBLE_BYTES,
    SUSPECT_SHARE,
)
from paddlemem.core.trend import Growth

Stack = tuple[Frame, ...]
Line = tuple[Stack, float]  # a line's heaviest stack, and the line's share of the growth


def user_frame(stack: Stack) -> Frame | None:
    """The innermost frame of the user's own code."""
    return next((frame for frame in reversed(stack) if frame.is_user_code), None)


def surviving_lines(shapes: Shapes, growth: Growth) -> list[Line]:
    shares: dict[Stack, float] = defaultdict(float)
    series = shapes.series
    worker_of_pid = {log.pid: log.worker for log in series.searched_logs}
    for worker in set(worker_of_pid.values()):
        windows = [window for window in series.windows or () if worker_of_pid.get(window.pid) == worker]
        survivors, risen_bytes = traced_growth(shapes, growth, windows)
        for stack, size in survivors.items():
            shares[stack] += size / risen_bytes * (series.process_count if worker is None else 1)
    return _by_line(shares)


def native_frames_below(stack: Stack, shapes: Shapes) -> tuple[NativeFrame, ...]:
    """Where a window with native frames found that most of that line's survivors are a native function's."""
    if _is_in_python_objects(shapes.segment.log):
        return ()
    line, found = user_frame(stack), []
    for window in (window for window in shapes.series.windows or () if window.native_stacks):
        survivors = survivors_of(window, old_slices(window))
        line_bytes = sum(size for each, size in survivors.items() if user_frame(each) == line)
        below = [n for n in window.native_stacks if user_frame(tuple(window.frames[i] for i in n.frames)) == line]
        if CLEAR_RATIO * sum(each.surviving_bytes for each in below) >= line_bytes:
            found += below
    return max(found, key=lambda each: each.surviving_bytes).native_frames if found else ()


def _is_in_python_objects(log: ProcessLog) -> bool:
    """Then a reference is leaked, and the library that allocated their data is not to blame."""
    levels = [(reading.at_s, reading.resident_bytes) for reading in log.readings if reading.resident_bytes]
    if not (log.types and levels):
        return False
    times_s, sizes = zip(*levels, strict=True)
    risen_bytes = interpolate(times_s, sizes, log.types.end_s) - interpolate(times_s, sizes, log.types.start_s)
    return CLEAR_RATIO * sum(each.size_bytes for each in log.types.types) >= max(risen_bytes, NEGLIGIBLE_BYTES)


def was_traced(shapes: Shapes, growth: Growth) -> bool:
    """So that what was not seen is known not to be on the heap."""
    windows = shapes.series.windows or ()
    return any(_growth_in_each(shapes, growth, windows)) and all(window.sees_native for window in windows)


def traced_growth(shapes: Shapes, growth: Growth, windows: Iterable[HeapWindow]) -> tuple[Counter[Stack], float]:
    """The survivors of each stack, and how far the floor rose while they were allocated."""
    survivors: Counter[Stack] = Counter()
    risen_bytes = 0.0
    for window_survivors, window_rise in _growth_in_each(shapes, growth, windows):
        # A window with next to no survivors missed the place where memory grows.
        if window_survivors.total() * shapes.series.process_count >= ERROR_SHARE * window_rise:
            survivors += window_survivors
            risen_bytes += window_rise
    return survivors, risen_bytes


def survivors_of(window: HeapWindow, slices: Sequence[int], with_mapped: bool = True) -> Counter[Stack]:
    survivors: Counter[Stack] = Counter()
    for traced in window.stacks:
        if with_mapped or not traced.is_mapped:
            size = sum(size for index, size in enumerate(traced.surviving_bytes) if index in slices)
            survivors[tuple(window.frames[index] for index in traced.frames)] += size
    return +survivors


def old_slices(window: HeapWindow) -> range:
    """What was allocated near the end of a window may just not have been freed yet."""
    return range(int(_slice_count(window) * (1 - MINOR_SHARE)))


def believed(lines: Sequence[Line]) -> list[Line]:
    """memray cannot see older blocks being freed, so survivors count only as far as memory really grew."""
    # Native threads reserve pools that they barely touch, so they are the first to be dropped.
    is_overfull = sum(share for _, share in lines) > 1 + MINOR_SHARE
    # A line with far more survivors than the growth mostly replaces older blocks, as in a ring buffer.
    fitting = [(stack, share) for stack, share in lines if share <= CLEAR_RATIO and (stack or not is_overfull)]
    if sum(share for _, share in fitting) >= MINOR_SHARE:
        lines = fitting
    scale = max(sum(share for _, share in lines), 1)
    scaled = [(stack, share / scale) for stack, share in lines[:MOST_SUSPECTS]]
    return [line for line in scaled if line[1] >= SUSPECT_SHARE]


def _slice_count(window: HeapWindow) -> int:
    return max((len(traced.surviving_bytes) for traced in window.stacks), default=0)


def _growth_in_each(
    shapes: Shapes, growth: Growth, windows: Iterable[HeapWindow]
) -> Iterator[tuple[Counter[Stack], float]]:
    segment, floor = shapes.segment, shapes.trend.floor
    # Mapped memory may be a file, or never touched, so it is blamed only where the heap is known to be level.
    with_mapped = shapes.is_heap_level
    for window in windows:
        if not (count := _slice_count(window)):
            continue
        edges = [segment.x_at(window.start_s + (window.end_s - window.start_s) * i / count) for i in range(count + 1)]
        growing = [i for i in old_slices(window) if edges[i + 1] > growth.start and edges[i] < segment.xs[-1]]
        # What is younger than one cycle may yet be freed, but a short window has nothing older.
        slices = [i for i in growing if edges[i + 1] <= edges[-1] - shapes.cycle_length] or growing
        if slices and (end := edges[slices[-1] + 1]) > (start := edges[slices[0]]):
            # A jump is no part of the rate, so neither is the line that made it.
            steady = _without_block(_without_untouched(window, shapes, edges), growth.jump_bytes)
            risen_bytes, usual_bytes = floor.rise(start, end), growth.rate * (end - start)
            has_jump = 0 < growth.jump_bytes < CLEAR_RATIO * (risen_bytes - usual_bytes)
            # Over a short time the floor may not move at all, so the usual rate is the least to expect.
            yield survivors_of(steady, slices, with_mapped), usual_bytes if has_jump else max(risen_bytes, usual_bytes)


def _without_untouched(window: HeapWindow, shapes: Shapes, edges: Sequence[float]) -> HeapWindow:
    """memray counts a block that was reserved once and never written, as by `np.zeros`. RAM does not."""
    if (space := shapes.series.address_space) is None:
        return window
    # From readings outside the window, since the block may have come at its very edge.
    start = max((x for x in space.xs if x <= edges[0]), default=edges[0])
    end = min((x for x in space.xs if x >= edges[-1]), default=edges[-1])
    reserved, resident = (
        interpolate(each.xs, each.ys, end) - interpolate(each.xs, each.ys, start)
        for each in (space, shapes.series.used)
    )
    return _without_block(window, reserved - resident)


def _without_block(window: HeapWindow, block_bytes: float) -> HeapWindow:
    """Without a stack that took about that much, all at once."""

    def is_block(size_bytes: int, all_bytes: int) -> bool:
        is_one_block = size_bytes > max((1 - MINOR_SHARE) * all_bytes, NEGLIGIBLE_BYTES)
        return is_one_block and abs(block_bytes - size_bytes) < MINOR_SHARE * size_bytes

    stacks = (s for s in window.stacks if not is_block(max(s.surviving_bytes, default=0), sum(s.surviving_bytes)))
    return replace(window, stacks=tuple(stacks))


def _by_line(shares: dict[Stack, float]) -> list[Line]:
    """One row for each line of the user's, with its heaviest stack; largest first."""
    lines: dict[Stack, dict[Stack, float]] = defaultdict(dict)
    for stack, share in shares.items():
        frame = user_frame(stack)
        lines[(frame,) if frame else stack[-1:]][stack] = share
    rows = [(max(stacks, key=stacks.__getitem__), sum(stacks.values())) for stacks in lines.values()]
    return sorted(rows, key=lambda row: -row[1])
