"""Garbage that only the collector frees."""

from paddlemem.core.i18n import N_
from paddlemem.core.leak_kinds.kind import LeakKind

CYCLE = LeakKind(
    name="cycle",
    advice=N_(
        "These objects refer to each other, so only the garbage collector frees them. "
        "Call gc.collect() now and then, or break the cycle with a weakref."
    ),
    contents=N_("{count} unreachable objects"),
    matches=lambda found: found.root == "cycle",
    library="paddle/",
    is_surprising=True,
)
