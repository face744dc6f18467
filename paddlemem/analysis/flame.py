"""Stacks merged into trees, and the traced peak."""

from collections import Counter
from collections.abc import Mapping, Sequence

from paddlemem.analysis.findings import FlameNode
from paddlemem.analysis.leaks.traced import Stack, user_frame
from paddlemem.core.run.records import Frame, HeapWindow

# Narrower boxes cannot be seen or clicked.
_SMALLEST_SHARE = 0.002
_PEAK_LINES = 5


def flame(sizes: Mapping[Stack, float]) -> tuple[FlameNode, ...]:
    """Parents come before their children, and the first node is the root."""
    totals: Counter[tuple[Frame | None, ...]] = Counter()
    for stack, size in sizes.items():
        path = stack or (None,)
        for depth in range(len(path) + 1):
            totals[path[:depth]] += int(size)
    shown = [path for path, size in totals.items() if size > _SMALLEST_SHARE * totals[()]]
    places = {path: place for place, path in enumerate(shown)}
    return tuple(
        FlameNode(places[path[:-1]], path[-1], totals[path]) if path else FlameNode(None, None, totals[path])
        for path in shown
    )


def traced_peak(windows: Sequence[HeapWindow]) -> Counter[Stack]:
    """What was alive at the highest point of any window, of what was allocated in that window."""
    sizes: Counter[Stack] = Counter()
    if window := max(windows, key=lambda window: sum(stack.peak_bytes for stack in window.stacks), default=None):
        for traced in window.stacks:
            sizes[tuple(window.frames[index] for index in traced.frames)] += traced.peak_bytes
    return +sizes


def largest_lines(sizes: Mapping[Stack, int]) -> tuple[tuple[Frame, int], ...]:
    lines: Counter[Frame] = Counter()
    for stack, size in sizes.items():
        if frame := user_frame(stack):
            lines[frame] += size
    least = _SMALLEST_SHARE * lines.total()
    return tuple((frame, size) for frame, size in lines.most_common(_PEAK_LINES) if size > least)
