"""The Plotly timeline as a widget. Plotly's own FigureWidget costs 60 MB and leaves 5 MB in the notebook."""

from pathlib import Path
from typing import Any

import anywidget
import traitlets

from paddlemem.render.scripts import packed_plotly, widget_source


class TimelineWidget(anywidget.AnyWidget):  # type: ignore[misc]
    _esm = widget_source() + Path(__file__).with_name("widget.js").read_text(encoding="utf-8")

    summary = traitlets.Unicode().tag(sync=True)
    figure = traitlets.Unicode().tag(sync=True)
    steps = traitlets.Unicode("[]").tag(sync=True)
    # plotly.js. A busy kernel cannot answer a request, so it is sent at once, and emptied before it can be saved.
    library = traitlets.Unicode().tag(sync=True)

    def __init__(self, summary: str, figure: str) -> None:
        super().__init__(summary=summary, figure=figure, library=packed_plotly())
        self.on_msg(_send_library)


def _send_library(widget: TimelineWidget, *_: Any) -> None:
    widget.send({"library": packed_plotly()})
