"""Exceptions that are kept, with the variables of their frames."""

from paddlemem.core.i18n import N_
from paddlemem.core.leak_kinds.kind import LeakKind

EXCEPTION = LeakKind(
    name="exception",
    advice=N_("An exception keeps every variable of the frames it passed through. Keep str(error) instead."),
    library="paddle/",
    is_surprising=True,
)
