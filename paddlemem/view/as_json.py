"""Findings as the JSON that programs rely on. Keys may be added, but never changed: see docs/reference.md."""

from collections.abc import Sequence
from typing import Any

from paddlemem.analysis.findings import Amount, Findings, Forecast, Suspect
from paddlemem.run.records import CensusTaken, Ending, Frame
from paddlemem.view.messages import Messages
from paddlemem.view.wording import put_into_words

_FORMAT = 1


def as_json(findings: Findings, say: Messages) -> dict[str, Any]:
    rise, words = findings.rise, put_into_words(findings, say)
    overhead_bytes = sum(r.amount.grown_bytes for r in findings.remainders if r.kind in ("overhead", "fragmentation"))
    unexplained_bytes = sum(r.amount.grown_bytes for r in findings.remainders) - overhead_bytes
    return {
        "format": _FORMAT,
        "name": findings.name,
        "verdict": findings.verdict,
        "summary": words.headline,
        "steps": findings.steps,
        "duration_s": round(findings.duration_s, 3),
        "growth": rise and {"memory": rise.memory, "phase": rise.phase, **_amount(rise.amount)},
        "forecast": _forecast(rise.forecast) if rise and rise.forecast else None,
        "suspects": [_suspect(suspect) for suspect in findings.suspects],
        "bounded": [_suspect(row) for row in findings.bounded],
        "overhead_bytes": overhead_bytes if rise else None,
        "unexplained_bytes": unexplained_bytes if rise else None,
        "peak_bytes": findings.peak_bytes,
        "limit_bytes": findings.limit_bytes,
        "limit_source": findings.limit_source,
        "phases": {t.phase: {"count": t.count, "duration_s": t.duration_s} for t in findings.phases},
        "ranks": [vars(rank).copy() for rank in findings.ranks],
        "census": _census(findings.censuses) if findings.censuses else None,
        "ops": None,
        "ending": findings.ending and _ending(findings.ending, findings.steps),
        "notes": list(words.notes),
        "versions": findings.versions,
    }


def _amount(amount: Amount) -> dict[str, int | None]:
    per_step = None if amount.bytes_per_step is None else round(amount.bytes_per_step)
    return {"grown_bytes": amount.grown_bytes, "bytes_per_step": per_step, "bytes_per_s": round(amount.bytes_per_s)}


def _forecast(forecast: Forecast) -> dict[str, float | None]:
    return {**vars(forecast), "earliest_s": round(forecast.earliest_s, 1), "latest_s": round(forecast.latest_s, 1)}


def _suspect(suspect: Suspect) -> dict[str, Any]:
    stack, holder = suspect.stack, suspect.holder
    return {
        "memory": suspect.memory,
        "process": suspect.process,
        "phase": suspect.phase,
        **_amount(suspect.amount),
        "kind": holder and holder.category,
        "holder": (holder and holder.path) or None,
        "local_of": (holder and holder.function) or None,
        "items": suspect.items or None,
        "bound": holder and holder.bound,
        "ranks": list(suspect.ranks),
        "cell": suspect.rerun and suspect.rerun.cell,
        "kept_at": suspect.kept_at and _place(suspect.kept_at),
        "allocated_at": suspect.allocated_at and _place(suspect.allocated_at),
        "stack": None if stack is None else [{**_place(f), "function": f.function, "source": f.source} for f in stack],
    }


def _census(censuses: Sequence[CensusTaken]) -> dict[str, bool]:
    return {"sampled": any(c.was_sampled for c in censuses), "cut_short": any(c.was_cut_short for c in censuses)}


def _place(frame: Frame) -> dict[str, Any]:
    return {"file": frame.file, "line": frame.line}


def _ending(ending: Ending, steps: int | None) -> dict[str, Any]:
    """The cause of a failure is not looked into, so it is never given as certain."""
    if ending.how == "finished":
        return {"cause": "none", "certain": True, "facts": {}}
    facts = {"last_step": steps, "signal": ending.detail if ending.how == "signal" else None}
    is_interrupt = ending.how == "interrupt"
    return {
        "cause": "interrupted" if is_interrupt else "other-crash",
        "certain": is_interrupt,
        "facts": {key: value for key, value in facts.items() if value is not None},
    }
