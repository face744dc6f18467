"""What IPython keeps."""

from paddlemem.core.i18n import N_
from paddlemem.core.leak_kinds.kind import LeakKind

OUTPUT = LeakKind(
    name="output",
    advice=N_("IPython keeps each cell's result. End the line with a semicolon, and free them with %reset -f out."),
    contents=N_("results of earlier cells"),
    matches=lambda found: found.root == "output",
    library="paddle/",
    is_surprising=True,
)

TRACEBACK = LeakKind(
    name="traceback",
    advice=N_("The last error keeps the variables of its frames. The next error replaces it, so run 1/0 to free them."),
    contents=N_("frames of the last error"),
    matches=lambda found: found.root == "traceback",
    library="paddle/",
    is_surprising=True,
)
