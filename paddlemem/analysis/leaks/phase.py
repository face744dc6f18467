"""In which phase of training memory grows."""

import bisect
from collections.abc import Sequence

from paddlemem.analysis.leaks.shapes import Shapes
from paddlemem.core.run.records import Frame, Phase
from paddlemem.core.thresholds import CLEAR_RATIO, PARTS
from paddlemem.core.trend import Growth

# The first match wins: a dataset may call a layer, and an optimizer may call backward.
_PHASE_FRAMES: tuple[tuple[Phase, str, str | None], ...] = (
    ("checkpoint", "paddle/", "save"),
    ("data", "paddle/io/", None),
    ("backward", "paddle/", "backward"),
    ("optimizer", "paddle/optimizer/", None),
    ("program", "paddle/base/executor.py", None),
    ("forward", "paddle/nn/layer/layers.py", "__call__"),
)


def phase_of(shapes: Shapes, growth: Growth, stack: Sequence[Frame] = ()) -> str | None:
    """A phase, or "training" for anywhere in the step. Rises of the floor tell the long phases, stacks the short."""
    if shapes.series.process == "worker":
        return "data" if shapes.series.has_probe else None  # from outside, a server's workers look the same
    from_stack = _phase_of_stack(stack)
    if from_stack == "checkpoint":
        return from_stack
    for phase in ("evaluation", "checkpoint"):
        if _grows_during(shapes, growth, phase):
            return phase
    is_training = shapes.segment.by_step and shapes.segment.readings[-1].step_source == "update"
    return from_stack or ("training" if is_training else None)


def _phase_of_stack(stack: Sequence[Frame]) -> Phase | None:
    library = [frame for frame in stack if not frame.is_user_code]
    for phase, path, function in _PHASE_FRAMES:
        if any(path in frame.file and function in (None, frame.function) for frame in library):
            return phase
    return None


def _grows_during(shapes: Shapes, growth: Growth, phase: Phase) -> bool:
    segment, floor = shapes.segment, shapes.trend.floor
    inside: set[int] = set()  # index i stands for the interval between the floor's points i - 1 and i
    for span in segment.log.spans:
        if span.phase == phase:
            first = bisect.bisect_right(floor.xs, segment.x_at(span.start_s))
            inside.update(range(first, bisect.bisect_left(floor.xs, segment.x_at(span.end_s)) + 1))
    # A phase that comes in most steps gets the blame for all that they do. In a long run it only seems to, far back
    # where the series is thinned, so the later half is tried next.
    start, least = growth.start, 0
    inside &= set(range(1, bisect.bisect_right(floor.xs, growth.end)))
    while len(intervals := [i for i in inside if floor.xs[i] > start]) >= least:
        if not segment.by_step or sum(floor.xs[i] - floor.xs[i - 1] for i in intervals) <= (growth.end - start) / 2:
            risen = sum(floor.levels[i] - floor.levels[i - 1] for i in intervals)
            return CLEAR_RATIO * risen > floor.rise(start, growth.end)
        start, least = (start + growth.end) / 2, PARTS - 1
    return False
