"""The JavaScript that the report and the widget share."""

import base64
import functools
import gzip
from pathlib import Path


def steps_source() -> str:
    return _source("steps.js", "bands.js")


def page_source() -> str:
    return _source("narrow.js", "unpack.js", "page.js")


def widget_source() -> str:
    """What the widget's own code relies on."""
    return steps_source() + _source("narrow.js", "unpack.js")


def _source(*names: str) -> str:
    return "".join((Path(__file__).parent / name).read_text(encoding="utf-8") for name in names)


@functools.cache
def packed_plotly() -> str:
    """The part of plotly.js that the charts use, as `dev.py plotly` builds it, compressed. It defines `Plotly`."""
    return base64.b64encode(gzip.compress(_source("plotly/plotly.min.js").encode(), compresslevel=4, mtime=0)).decode()
