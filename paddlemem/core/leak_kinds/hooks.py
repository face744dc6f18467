"""A layer's hooks, and callbacks that only native code holds, such as a tensor's hooks."""

from paddlemem.core.i18n import N_
from paddlemem.core.leak_kinds.kind import LeakKind

HOOK = LeakKind(
    name="hook",
    advice=N_("A hook is registered again and again. Register it once, or call remove() on its handle."),
    contents=N_("{count} hooks"),
    matches=lambda found: (
        found.root == "callback" or (found.name.endswith("_hooks") and found.parent_family == "layer")
    ),
    library="paddle/",
)
