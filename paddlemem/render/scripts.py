"""The JavaScript that the report and the widget share."""

from pathlib import Path


def steps_source() -> str:
    return _source("steps.js", "bands.js")


def page_source() -> str:
    return _source("narrow.js", "page.js")


def widget_source() -> str:
    """What the widget's own code relies on."""
    return steps_source() + _source("narrow.js")


def _source(*names: str) -> str:
    return "".join((Path(__file__).parent / name).read_text(encoding="utf-8") for name in names)


def plotly_source() -> str:
    """The part of plotly.js that the charts use, as `dev.py plotly` builds it. It defines `Plotly`."""
    return _source("plotly/plotly.min.js")
