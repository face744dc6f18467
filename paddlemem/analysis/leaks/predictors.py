"""The part that Predictors have in a growth."""

import bisect

from paddlemem.analysis.leaks.holders import Held
from paddlemem.analysis.leaks.shapes import Shapes
from paddlemem.core.leak_kinds.predictors import BUFFERS, NEW_PREDICTORS
from paddlemem.core.run.records import Holder, PredictorUse
from paddlemem.core.thresholds import MIN_STEPS, PARTS
from paddlemem.core.trend import Growth

# The bound is its largest input, which it has at any time.
_BUFFERS = Holder(0, "Predictor", "", BUFFERS.name, "", "", 1, False, ())
_NEW_PREDICTORS = Holder(0, "Predictor", "", NEW_PREDICTORS.name, "", "", None, False, ())


def buffers_in(shapes: Shapes, growth: Growth) -> Held | None:
    """They are on the device, if one is in use."""
    if not _is_own(shapes) or (shapes.series.memory == "device") != bool(shapes.segment.log.devices):
        return None
    risen_bytes = _use_at(shapes, growth.end).buffer_bytes - _use_at(shapes, growth.start).buffer_bytes
    share = min(risen_bytes / max(shapes.trend.floor.rise(growth.start, growth.end), 1), 1)
    return Held(_BUFFERS, 1, share, False) if share > 0 else None


def new_predictors_in(shapes: Shapes, growth: Growth) -> Held | None:
    """If they were made all through the growth, and are more than a pool of threads would have."""
    counts = [_use_at(shapes, growth.start + growth.length * part / PARTS).count for part in range(PARTS + 1)]
    is_steady = len(set(counts)) > PARTS and counts[-1] - counts[0] >= MIN_STEPS
    uses = shapes.segment.log.predictor_uses
    return Held(_NEW_PREDICTORS, uses[-1].count, 0, True) if is_steady and _is_own(shapes) else None


def _is_own(shapes: Shapes) -> bool:
    series = shapes.series
    return series.has_probe and series.process == shapes.segment.log.role and series.memory != "shm"


def _use_at(shapes: Shapes, x: float) -> PredictorUse:
    uses, at_s = shapes.segment.log.predictor_uses, shapes.segment.reading_at(x).at_s
    index = bisect.bisect_right(uses, at_s, key=lambda use: use.at_s)
    return uses[index - 1] if index else PredictorUse(at_s, 0, 0)
