"""One rendered state of a run. Apart from its renderer, so that a kernel can show it without importing that."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Rendered:
    is_final: bool
    verdict: str
    headline: str
    head_html: str  # the verdict, the suspects and the chart
    foot_html: str  # what is folded, and the report's path
    figure_json: str
    text: str
    steps_json: str = "[]"  # for steps.js, once the run is over
    alerts: tuple[str, ...] = ()  # what cannot wait for the end


def framed(html: str, class_name: str = "") -> str:
    """As one of a cell's outputs. MathJax would otherwise read dollar signs in the user's text as formulas."""
    return f'<div class="pm-summary {class_name} tex2jax_ignore mathjax_ignore" style="font-size:13px">{html}</div>'
