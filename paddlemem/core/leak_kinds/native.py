"""Memory that native code holds."""

from paddlemem.core.i18n import N_
from paddlemem.core.leak_kinds.kind import LeakKind

# An object that reports more than this is sized well enough by itself.
_HANDLE_BYTES = 800

EXTENSION = LeakKind(
    name="extension",
    advice=N_("Each of these objects holds native memory. Close them, or stop keeping them."),
    matches=lambda found: (
        found.counts["extension"] >= found.items / 2 and found.size_bytes < _HANDLE_BYTES * found.counts["objects"]
    ),
    is_native=True,
)

# Nothing in a snapshot grows with it, so heap/growth.py names it.
ALLOCATOR = LeakKind(
    name="allocator",
    advice=N_(
        "No variable holds it and tracing cannot see it, which points to this call through ctypes. Free each block."
    ),
    contents=N_("blocks from malloc"),
    matches=lambda _: False,
    is_native=True,
)
