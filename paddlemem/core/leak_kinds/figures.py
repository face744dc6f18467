"""Matplotlib's figures."""

from paddlemem.core.i18n import N_
from paddlemem.core.leak_kinds.kind import LeakKind

FIGURE = LeakKind(
    name="figure",
    advice=N_("A figure stays until it is closed and collected. Call plt.close(figure), then gc.collect()."),
    classes=("matplotlib.figure.Figure",),
    contents=N_("{count} figures"),
    is_native=True,
    library="matplotlib/",
    is_surprising=True,
)
