"""Caches that have no bound, or a large one."""

from paddlemem.core.i18n import N_
from paddlemem.core.leak_kinds.kind import LeakKind

CACHE = LeakKind(
    name="cache",
    advice=N_("This cache has no bound. Give it a maxsize, or stop calling it with new arguments."),
    matches=lambda found: found.family == "lru",
)

ONEDNN = LeakKind(
    name="onednn",
    advice=N_(
        "oneDNN caches kernels for each input shape. Pad to a few shapes, or lower ONEDNN_PRIMITIVE_CACHE_CAPACITY."
    ),
    contents=N_("{count} cached kernels"),
    matches=lambda found: found.root == "onednn",
    is_native=True,
    library="paddle/",
)
