"""Threads that never end."""

from paddlemem.core.i18n import N_
from paddlemem.core.leak_kinds.kind import LeakKind

THREAD = LeakKind(
    name="thread",
    advice=N_("These threads never end, and each keeps its variables. Let them finish, or use one thread."),
    contents=N_("{count} running threads"),
    is_native=True,
)
