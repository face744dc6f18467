"""In which phase of training memory grows."""

import bisect
from collections.abc import Sequence

from paddlemem.analysis import thresholds
from paddlemem.analysis.judge import Judgement
from paddlemem.run.records import Frame, Phase
from paddlemem.trend import Growth

# The first match wins: a dataset may call a layer, and an optimizer may call backward.
_PHASE_FRAMES: tuple[tuple[Phase, str, str | None], ...] = (
    ("checkpoint", "paddle/", "save"),
    ("data", "paddle/io/", None),
    ("backward", "paddle/", "backward"),
    ("optimizer", "paddle/optimizer/", None),
    ("program", "paddle/base/executor.py", None),
    ("forward", "paddle/nn/layer/layers.py", "__call__"),
)
_LEAST_GAPS = 3


def phase_of(judgement: Judgement, growth: Growth, stack: Sequence[Frame] = ()) -> str | None:
    """A phase, or "training" for anywhere in the step. Rises of the floor tell the long phases, stacks the short."""
    if judgement.process == "worker":
        return "data"
    from_stack = _phase_of_stack(stack)
    if from_stack == "checkpoint":
        return from_stack
    for phase in ("evaluation", "checkpoint"):
        if _grows_during(judgement, growth, phase):
            return phase
    is_training = judgement.stretch.by_step and judgement.stretch.readings[-1].step_source == "update"
    return from_stack or ("training" if is_training else None)


def _phase_of_stack(stack: Sequence[Frame]) -> Phase | None:
    library = [frame for frame in stack if not frame.is_user_code]
    for phase, path, function in _PHASE_FRAMES:
        if any(path in frame.file and function in (None, frame.function) for frame in library):
            return phase
    return None


def _grows_during(judgement: Judgement, growth: Growth, phase: Phase) -> bool:
    stretch, floor = judgement.stretch, judgement.trend.floor
    inside: set[int] = set()  # index i stands for the gap between the floor's points i - 1 and i
    for span in stretch.log.spans:
        if span.phase == phase:
            first = bisect.bisect_right(floor.xs, stretch.x_at(span.start_s))
            inside.update(range(first, bisect.bisect_left(floor.xs, stretch.x_at(span.end_s)) + 1))
    # A phase that comes in most steps gets the blame for all that they do. In a long run it only seems to, far back
    # where the series is thinned, so the later half is tried next.
    start, least_gaps = growth.start, 0
    while len(gaps := [i for i in inside if 0 < i < len(floor.xs) and floor.xs[i] > start]) >= least_gaps:
        if not stretch.by_step or sum(floor.xs[i] - floor.xs[i - 1] for i in gaps) <= (growth.end - start) / 2:
            risen = sum(floor.levels[i] - floor.levels[i - 1] for i in gaps)
            return risen >= thresholds.PHASE_SHARE * floor.rise(start, growth.end) and risen > 0
        start, least_gaps = (start + growth.end) / 2, _LEAST_GAPS
    return False
