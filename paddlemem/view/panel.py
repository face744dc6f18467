"""What JupyterLab's panel shows of a run."""

from paddlemem.analysis.findings import LINES_OF, Findings, Suspect
from paddlemem.analysis.series import interpolate
from paddlemem.run.records import Frame
from paddlemem.view import units
from paddlemem.view.messages import CATALOGUES, Messages
from paddlemem.view.summary import Lead, Place, Summaries, Summary
from paddlemem.view.wording import Row, forecast_of, put_into_words

_LEVELS = 60
_ASKED_TO_STOP = ("interrupted", "SIGTERM")
_ORDINARY_CAUSES = ("other-crash", "data-error", "interrupted")


def summarise(findings: Findings) -> Summaries:
    return {lang: _summary(findings, Messages(lang)) for lang in CATALOGUES}


def _summary(findings: Findings, say: Messages) -> Summary:
    words, time_left = put_into_words(findings, say), ""
    if findings.ending is None and (forecast := forecast_of(findings)):
        time_left = say("panel.time_left", time=units.duration_range(forecast.earliest_s, forecast.latest_s, say))
    return Summary(
        is_live=findings.ending is None,
        state=words.state,
        badge=words.badge,
        headline=words.headline,
        duration_s=findings.duration_s,
        levels=_levels(findings),
        peak=say("panel.peak", size=units.size(findings.peak_bytes)) if findings.peak_bytes else "",
        time_left=time_left,
        warning=words.warning,
        crash_badge=words.crash.badge if words.crash else "",
        crash_why=words.crash.why if words.crash else "",
        is_alarming=_is_alarming(findings),
        leads=tuple(_lead(suspect, row, say) for suspect, row in zip(findings.suspects, words.rows, strict=False)),
    )


def _is_alarming(findings: Findings) -> bool:
    how = findings.ending.how if findings.ending else None
    diagnosis = findings.death.diagnosis if findings.death else None
    # Jupyter sends SIGTERM when the user restarts a kernel that is deep in native code.
    if diagnosis is None or how == "interrupt" or (diagnosis.cause, diagnosis.facts.signal) == _ASKED_TO_STOP:
        return False
    return diagnosis.cause not in _ORDINARY_CAUSES or how in ("lost", "signal") or bool(diagnosis.facts.signal)


def _lead(suspect: Suspect, row: Row, say: Messages) -> Lead:
    mark = say("panel.kept" if suspect.kept_at else "panel.allocated", rate=row.rate, holder=row.holder)
    return Lead(row.rate, row.holder, mark, row.advice, _place(suspect.kept_at), _place(suspect.allocated_at))


def _place(frame: Frame | None) -> Place | None:
    return Place(frame.file, frame.line, frame.source) if frame else None


def _levels(findings: Findings) -> tuple[int, ...]:
    """Of the memory that grows, or else of all the RAM."""
    memory = findings.rise.memory if findings.rise else "host"
    lines = filter(None, (panel.largest(*LINES_OF[memory]) for panel in findings.timeline.panels))
    line = max(lines, key=lambda each: max(each.values_bytes), default=None)
    if line is None:
        return ()
    top = max(*line.values_bytes, 1)
    times_s = (line.times_s[-1] * (index + 1) / _LEVELS for index in range(_LEVELS))
    return tuple(round(100 * interpolate(line.times_s, line.values_bytes, at_s) / top) for at_s in times_s)
