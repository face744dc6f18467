"""What JupyterLab's panel shows of a run."""

from paddlemem.analysis.findings import LINES_OF, Findings, Suspect
from paddlemem.analysis.thresholds import LIMIT_WARNING_S
from paddlemem.core.floor import interpolate
from paddlemem.core.i18n import LANGUAGES, N_, Translator
from paddlemem.core.run.records import Frame
from paddlemem.render.panel_data import Place, Summaries, Summary, SuspectSummary
from paddlemem.render.words import units
from paddlemem.render.words.run import put_into_words
from paddlemem.render.words.suspects import Row
from paddlemem.render.words.verdict import forecast_of

_LEVELS = 60
_ASKED_TO_STOP = ("interrupted", "SIGTERM")
_ORDINARY_CAUSES = ("other-crash", "data-error", "interrupted")


def summarise(findings: Findings) -> Summaries:
    return {lang: _summary(findings, Translator(lang)) for lang in LANGUAGES}


def _summary(findings: Findings, say: Translator) -> Summary:
    words, time_left = put_into_words(findings, say), ""
    if forecast := None if findings.ending else forecast_of(findings):
        time_left = say("{time} to the limit", time=units.duration_range(forecast.earliest_s, forecast.latest_s, say))
    return Summary(
        is_live=findings.ending is None,
        state=words.state,
        badge=words.badge,
        headline=words.headline,
        duration_s=findings.duration_s,
        levels=_levels(findings),
        peak=say("peak RAM {size}", size=units.size(findings.peak_bytes)) if findings.peak_bytes else "",
        time_left=time_left,
        crash_badge=words.crash.badge if words.crash else "",
        crash_why=words.crash.why if words.crash else "",
        is_alarming=_is_alarming(findings),
        suspects=tuple(
            _suspect_summary(suspect, row, say) for suspect, row in zip(findings.suspects, words.rows, strict=False)
        ),
        is_near_limit=forecast is not None and forecast.earliest_s < LIMIT_WARNING_S and not findings.is_guarded,
        has_verdict=words.has_verdict,
    )


def _is_alarming(findings: Findings) -> bool:
    how = findings.ending.how if findings.ending else None
    diagnosis = findings.post_mortem.diagnosis if findings.post_mortem else None
    # Jupyter sends SIGTERM when the user restarts a kernel that is deep in native code.
    if diagnosis is None or how == "interrupt" or (diagnosis.cause, diagnosis.facts.signal) == _ASKED_TO_STOP:
        return False
    return diagnosis.cause not in _ORDINARY_CAUSES or how in ("lost", "signal") or bool(diagnosis.facts.signal)


def _suspect_summary(suspect: Suspect, row: Row, say: Translator) -> SuspectSummary:
    sentence = N_("leaks {rate}, kept in {holder}") if suspect.kept_at else N_("leaks {rate}, allocated here")
    mark = say(sentence, rate=row.rate, holder=row.holder)
    return SuspectSummary(row.rate, row.holder, mark, row.advice, _place(suspect.kept_at), _place(suspect.allocated_at))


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
