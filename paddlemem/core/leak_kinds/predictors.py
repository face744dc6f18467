"""What Paddle's Predictors keep. No heap snapshot sees it, so analysis/leaks/predictors.py names these."""

from paddlemem.core.i18n import N_
from paddlemem.core.leak_kinds.kind import LeakKind

BUFFERS = LeakKind(
    name="predictor_buffers",
    advice=N_("Not a leak: it grows only when an input is larger than any before."),
    contents=N_("buffers for its largest input"),
    matches=lambda _: False,
)

NEW_PREDICTORS = LeakKind(
    name="new_predictors",
    advice=N_("Paddle keeps a part of every Predictor for good. Make one at the start, or one for each thread."),
    contents=N_("{count} were made"),
    matches=lambda _: False,
)
