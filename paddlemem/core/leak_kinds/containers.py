"""Plain containers and values that grow."""

from paddlemem.core.i18n import N_
from paddlemem.core.leak_kinds.kind import LeakKind

_SMALL_OBJECT_BYTES = 600

QUEUE = LeakKind(
    name="queue",
    advice=N_("The queue fills faster than it is read. Give it a maxsize, or wait for its reader to catch up."),
    matches=lambda found: found.family in ("queue", "simple_queue"),
)

VALUE = LeakKind(
    name="value",
    advice=N_("This one value gets larger each time. Reset it, or keep a running total instead."),
    matches=lambda found: not found.items,
)

SMALL = LeakKind(
    name="small",
    advice=N_("These are very many small objects. Write them to a file as you go, or keep totals."),
    matches=lambda found: found.size_bytes < _SMALL_OBJECT_BYTES * found.counts["objects"],
)

CONTAINER = LeakKind(
    name="container",
    advice=N_("Clear it when you are done with its items, give it a bound, or keep only the numbers you need."),
    matches=lambda _: True,
)
