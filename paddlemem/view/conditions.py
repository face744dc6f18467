"""What `check` asks of a run. A condition that the run cannot answer fails."""

from collections.abc import Iterator
from dataclasses import dataclass

from paddlemem.analysis.findings import Findings
from paddlemem.view import units
from paddlemem.view.messages import Messages
from paddlemem.view.terminal import join_blocks
from paddlemem.view.wording import put_into_words


@dataclass(frozen=True)
class Conditions:
    no_leak: bool
    peak_bytes: int | None
    device_peak_bytes: int | None


def check(findings: Findings, conditions: Conditions, say: Messages) -> tuple[bool, str]:
    """Whether all hold, and a line for each."""
    results = list(_results(findings, conditions, say))
    lines = [f"paddlemem [{say('check.passed' if holds else 'check.failed')}] {text}" for holds, text in results]
    return all(holds for holds, _ in results), join_blocks("\n".join(lines))


def _results(findings: Findings, conditions: Conditions, say: Messages) -> Iterator[tuple[bool, str]]:
    words = put_into_words(findings, say)
    if findings.ending is None:
        yield False, say("check.running")
    elif findings.was_cut_off and words.crash:
        yield False, say.join(say("check.died"), words.crash.why)
    if conditions.no_leak:
        doubt = None if findings.verdict in ("leak", "stable") else say("check.no_verdict")
        rows = [row for row in words.rows if row.is_suspect]
        leads = [
            "  ".join(filter(None, [r.rate, r.holder, r.kept_at or r.place, r.kept_source or r.source])) for r in rows
        ]
        yield findings.verdict == "stable", "\n  ".join([say.join(doubt, words.headline), *leads, *words.notes])
    if conditions.peak_bytes:
        peak_bytes = None if findings.has_note("watcher_died", "sampling_failed") else findings.peak_bytes
        yield _within(say("memory.host"), peak_bytes, conditions.peak_bytes, say)
    if conditions.device_peak_bytes:
        peaks = [(device.place, device.highest_bytes) for device in findings.devices] or [(say("memory.device"), 0)]
        yield from (_within(place, size_bytes, conditions.device_peak_bytes, say) for place, size_bytes in peaks)


def _within(memory: str, peak_bytes: int | None, budget_bytes: int, say: Messages) -> tuple[bool, str]:
    if not peak_bytes:
        return False, say("check.unmeasured", memory=memory)
    sizes = {"peak": peak_bytes, "budget": budget_bytes, "gap": abs(peak_bytes - budget_bytes)}
    key = "check.within" if peak_bytes <= budget_bytes else "check.over"
    return peak_bytes <= budget_bytes, say(key, memory=memory, **{name: units.size(n) for name, n in sizes.items()})
