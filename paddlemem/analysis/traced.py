"""The lines whose allocations survived in the traced windows, and their share of the growth."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from paddlemem.analysis import thresholds
from paddlemem.analysis.judge import Judgement
from paddlemem.analysis.series import interpolate
from paddlemem.run.records import Frame, HeapWindow
from paddlemem.trend import Growth

Stack = tuple[Frame, ...]


def user_frame(stack: Stack) -> Frame | None:
    """The innermost frame of the user's own code."""
    return next((frame for frame in reversed(stack) if frame.is_user_code), None)


def surviving_lines(judgement: Judgement, growth: Growth) -> list[tuple[Stack, float]]:
    survivors, risen_bytes = traced_growth(judgement, growth)
    return _by_line({stack: size / risen_bytes for stack, size in survivors.items()})


def was_traced(judgement: Judgement, growth: Growth) -> bool:
    """So that what was not seen is known not to be on the heap."""
    return any(_growth_in_each(judgement, growth)) and all(window.sees_native for window in judgement.windows or ())


def traced_growth(judgement: Judgement, growth: Growth) -> tuple[Counter[Stack], float]:
    """The survivors of each stack, and how far the floor rose while they were allocated."""
    survivors: Counter[Stack] = Counter()
    risen_bytes = 0.0
    for window_survivors, window_rise in _growth_in_each(judgement, growth):
        if window_survivors.total() >= thresholds.WINDOW_EXPLAINS_SHARE * window_rise:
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
    return range(int(_slice_count(window) * (1 - thresholds.TOO_YOUNG_SHARE)))


def _slice_count(window: HeapWindow) -> int:
    return max((len(traced.surviving_bytes) for traced in window.stacks), default=0)


def _growth_in_each(judgement: Judgement, growth: Growth) -> Iterator[tuple[Counter[Stack], float]]:
    stretch, floor = judgement.stretch, judgement.trend.floor
    cycle = max(judgement.trend.cycle, judgement.heap.cycle if judgement.heap else 0)
    # Mapped memory may be a file, or never touched, so it is blamed only where the heap is known to be level.
    with_mapped = judgement.heap is not None and judgement.heap.growth is None
    for window in judgement.windows or ():
        if not (count := _slice_count(window)):
            continue
        edges = [stretch.x_at(window.start_s + (window.end_s - window.start_s) * i / count) for i in range(count + 1)]
        growing = [i for i in old_slices(window) if edges[i + 1] > growth.start and edges[i] < stretch.xs[-1]]
        # What is younger than a sawtooth's cycle may yet be freed, but a short window has nothing older.
        slices = [i for i in growing if edges[i + 1] <= edges[-1] - cycle] or growing
        if slices and (end := edges[slices[-1] + 1]) > (start := edges[slices[0]]):
            seen = interpolate(floor.xs, floor.levels, end) - interpolate(floor.xs, floor.levels, start)
            # Over a short time the floor may not move at all, so the usual rate is the least to expect.
            yield survivors_of(window, slices, with_mapped), max(seen, growth.rate * (end - start)) / judgement.copies


def _by_line(shares: dict[Stack, float]) -> list[tuple[Stack, float]]:
    """One row for each line of the user's, with its heaviest stack; largest first."""
    lines: dict[Stack, dict[Stack, float]] = defaultdict(dict)
    for stack, share in shares.items():
        frame = user_frame(stack)
        lines[(frame,) if frame else stack[-1:]][stack] = share
    rows = [(max(stacks, key=stacks.__getitem__), sum(stacks.values())) for stacks in lines.values()]
    return sorted(rows, key=lambda row: -row[1])


def believed(rows: list[tuple[Stack, float]]) -> list[tuple[Stack, float]]:
    """memray cannot see older blocks being freed, so survivors count only as far as memory really grew."""
    # Native threads reserve pools that they barely touch, so they are the first to be doubted.
    is_overfull = sum(share for _, share in rows) > thresholds.OVERFULL_RATIO
    fitting = [
        (stack, share) for stack, share in rows if share <= thresholds.REPLACING_RATIO and (stack or not is_overfull)
    ]
    if sum(share for _, share in fitting) >= thresholds.OTHERS_EXPLAIN_SHARE:
        rows = fitting
    scale = max(sum(share for _, share in rows), 1)
    scaled = [(stack, share / scale) for stack, share in rows[: thresholds.MOST_SUSPECTS]]
    return [row for row in scaled if row[1] >= thresholds.SUSPECT_SHARE]
