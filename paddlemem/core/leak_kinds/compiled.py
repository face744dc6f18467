"""Static programs that grow, and functions that are compiled again and again."""

from paddlemem.core.i18n import N_
from paddlemem.core.leak_kinds.kind import LeakKind

PROGRAM = LeakKind(
    name="program",
    advice=N_("This line adds ops to the program on every pass. Build them once, before the loop."),
    contents=N_("static program of {count} ops"),
    is_native=True,
    library="paddle/",
)

RETRACE = LeakKind(
    name="retrace",
    advice=N_("to_static compiles anew for each new Python value or shape. Pass tensors, and give an input_spec."),
    contents=N_("{count} compiled programs"),
    is_native=True,
    library="paddle/",
)
