"""A run in a few lines, for JupyterLab's panel. Apart from its renderer, so that the server need not import that."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Place:
    file: str  # or a cell's label
    line: int
    source: str | None


@dataclass(frozen=True)
class SuspectSummary:
    """A suspect."""

    rate: str
    holder: str
    mark: str  # what to write beside its line
    advice: str
    kept_at: Place | None
    allocated_at: Place | None


@dataclass(frozen=True)
class Summary:
    is_live: bool
    state: str
    badge: str
    headline: str
    duration_s: float
    levels: tuple[int, ...]  # evenly spaced in time, in percent of the highest
    peak: str
    time_left: str
    crash_badge: str
    crash_why: str
    is_alarming: bool  # no ordinary error, which the user would have seen
    suspects: tuple[SuspectSummary, ...]
    is_near_limit: bool = False  # by the forecast, even if the growth may yet stop
    has_verdict: bool = True  # or else the crash is the one message


Summaries = dict[str, Summary]  # by language
