"""What `check` asks of a run. A condition that the run cannot answer fails."""

from collections.abc import Iterator
from dataclasses import dataclass

from paddlemem.analysis.findings import Findings
from paddlemem.core.i18n import N_, Translator
from paddlemem.render.terminal import join_blocks
from paddlemem.render.words import units
from paddlemem.render.words.run import Wording, put_into_words

_MOST_LINES = 3


@dataclass(frozen=True)
class Conditions:
    no_leak: bool
    peak_bytes: int | None
    device_peak_bytes: int | None
    is_above_start: bool = False  # the budget of RAM is for what was added, as by one test


def check(findings: Findings, conditions: Conditions, say: Translator) -> tuple[bool, str]:
    """Whether all hold, and a line for each."""
    results = list(_results(findings, conditions, say))
    passed, failed = say("Passed"), say("Failed")
    lines = [f"paddlemem [{passed if holds else failed}] {text}" for holds, text in results]
    return all(holds for holds, _ in results), join_blocks("\n".join(lines))


def _results(findings: Findings, conditions: Conditions, say: Translator) -> Iterator[tuple[bool, str]]:
    words = put_into_words(findings, say)
    if findings.ending is None:
        yield False, say("The run has not ended.")
    elif findings.was_cut_off and words.crash:
        yield False, say.join(say("The run did not end well."), words.crash.why)
    if conditions.no_leak:
        no_verdict = (
            None
            if findings.verdict in ("leak", "stable")
            else say("There is no verdict, which does not count as no leak.")
        )
        lines = _suspect_lines(words)
        yield findings.verdict == "stable", "\n  ".join([say.join(no_verdict, words.headline), *lines, *words.notes])
    if conditions.peak_bytes:
        peak_bytes = None if findings.has_note("watcher_died", "sampling_failed") else findings.peak_bytes
        if conditions.is_above_start and peak_bytes:
            holds, text = _within(say("added RAM"), max(findings.added_bytes, 1), conditions.peak_bytes, say)
            lines = ["  ".join(filter(None, line)) for line in words.peak_lines[:_MOST_LINES]]
            yield holds, "\n  ".join([text, *(() if holds else (*_suspect_lines(words), *lines))])
        else:
            yield _within(say("RAM"), peak_bytes, conditions.peak_bytes, say)
    if conditions.device_peak_bytes:
        peaks = [(device.place, device.highest_bytes) for device in findings.devices] or [(say("device memory"), 0)]
        yield from (_within(place, size_bytes, conditions.device_peak_bytes, say) for place, size_bytes in peaks)


def _suspect_lines(words: Wording) -> list[str]:
    return [
        "  ".join(
            filter(None, [row.rate, row.holder, *(text for at in row.lines[:1] for text in (at.place, at.source))])
        )
        for row in words.rows
        if row.is_suspect
    ]


def _within(memory: str, peak_bytes: int | None, budget_bytes: int, say: Translator) -> tuple[bool, str]:
    if not peak_bytes:
        return False, say("No peak of {memory} was measured for the whole of this run.", memory=memory)
    sizes = {"peak": peak_bytes, "budget": budget_bytes, "gap": abs(peak_bytes - budget_bytes)}
    sentence = N_("The peak of {memory} was {peak}, within the budget of {budget}.")
    if peak_bytes > budget_bytes:
        sentence = N_("The peak of {memory} was {peak}, which is {gap} over the budget of {budget}.")
    return peak_bytes <= budget_bytes, say(
        sentence, memory=memory, **{name: units.size(n) for name, n in sizes.items()}
    )
