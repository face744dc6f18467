"""One rendered state of a run. Apart from its renderer, so that a kernel can show it without importing that."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Rendered:
    is_final: bool
    verdict: str
    headline: str
    head_html: str  # the verdict and the chart
    foot_html: str  # the suspects, the peak and the report's path
    figure_json: str
    text: str
    steps_json: str = "[]"  # for steps.js, once the run is over
    alerts: tuple[str, ...] = ()  # what cannot wait for the end
