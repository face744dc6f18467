"""Small views of large arrays and tensors."""

from paddlemem.core.i18n import N_
from paddlemem.core.leak_kinds.kind import LeakKind

_RETAINED_RATIO = 4

VIEW = LeakKind(
    name="view",
    advice=N_("Each item is a view that keeps its whole base alive. Store a .copy(), or a .clone() of a tensor."),
    matches=lambda found: (
        found.counts["retained"] > max(found.size_bytes / 2, _RETAINED_RATIO * found.counts["viewed"])
    ),
    is_surprising=True,
)
