"""The JavaScript that the report and the widget share."""

import importlib.util
from pathlib import Path


def steps_source() -> str:
    return _source("steps.js", "bands.js")


def page_source() -> str:
    return _source("narrow.js", "page.js")


def widget_source() -> str:
    """What the widget's own code relies on."""
    return steps_source() + _source("narrow.js")


def _source(*names: str) -> str:
    return "".join(Path(__file__).with_name(name).read_text(encoding="utf-8") for name in names)


def plotly_source() -> str:
    """plotly.js from the installed plotly package, found without importing that."""
    spec = importlib.util.find_spec("plotly")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("plotly is not installed")
    return (Path(spec.origin).parent / "package_data" / "plotly.min.js").read_text(encoding="utf-8")
