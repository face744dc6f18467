"""Findings as the JSON that programs rely on. Keys may be added, but never changed: see docs/reference.md."""

from collections.abc import Iterable, Sequence
from typing import Any

from paddlemem.analysis.findings import (
    Advice,
    Amount,
    BatchAdvice,
    DeviceUse,
    Findings,
    Fit,
    Forecast,
    LargeHolder,
    NoGradAdvice,
    OpRow,
    StepPeak,
    Suspect,
)
from paddlemem.core.i18n import Translator
from paddlemem.core.run.records import Frame, HeapSnapshotTaken, NativeFrame
from paddlemem.crashlog.diagnosis import Diagnosis
from paddlemem.render.words.crash import Crash, explain_log
from paddlemem.render.words.fit import change_sentence
from paddlemem.render.words.native import allocating_frame, op_in
from paddlemem.render.words.run import put_into_words
from paddlemem.render.words.settings import lines_for

FORMAT = 1


def as_json(findings: Findings, say: Translator) -> dict[str, Any]:
    rise, cost, words = findings.rise, findings.cost, put_into_words(findings, say)
    overhead_bytes = sum(r.amount.grown_bytes for r in findings.remainders if r.kind in ("overhead", "fragmentation"))
    unexplained_bytes = sum(r.amount.grown_bytes for r in findings.remainders) - overhead_bytes
    return {
        "format": FORMAT,
        "name": findings.name,
        "verdict": findings.verdict,
        "summary": words.headline,
        "steps": findings.steps,
        "step_unit": None if not findings.steps else "request" if findings.is_by_request else "step",
        "duration_s": round(findings.duration_s, 3),
        "growth": rise and {"memory": rise.memory, "phase": rise.phase, **_amount(rise.amount)},
        "forecast": _forecast(rise.forecast) if rise and rise.forecast else None,
        "suspects": [suspect_as_json(suspect) for suspect in findings.suspects],
        "bounded": [suspect_as_json(row) for row in findings.bounded],
        "overhead_bytes": overhead_bytes if rise else None,
        "unexplained_bytes": unexplained_bytes if rise else None,
        "types": findings.types
        and [{"type": t.name, "count": t.count, "grown_bytes": t.size_bytes} for t in findings.types.types],
        "savings": [
            {"cause": each.cause, "saved_bytes": each.size_bytes, "count": each.count or None}
            for each in findings.savings
        ],
        "largest": list(map(_large_holder, findings.largest)) if findings.is_attached else None,
        "peak_bytes": findings.peak_bytes,
        "limit_bytes": findings.limit_bytes,
        "limit_source": findings.limit_source,
        "phases": {t.phase: {"count": t.count, "duration_s": t.duration_s} for t in findings.phases},
        "cost": cost and {"own_s": round(cost.own_s, 3), "traced_s": round(cost.traced_s, 3)},
        "ranks": [vars(rank).copy() for rank in findings.ranks],
        "census": _snapshot(findings.snapshots) if findings.snapshots else None,
        "devices": [_device(device) for device in findings.devices],
        "ops": [_op(op, peak.place) for peak in _one_for_each_place(findings) for op in peak.ops] or None,
        "step_peaks": [_step_peak(peak) for peak in findings.step_peaks],
        "advice": [_advice(advice) for advice in findings.advice],
        "fit": findings.fit and _fit(findings.fit, say),
        "ending": _ending(findings, words.crash),
        "notes": list(words.notes),
        "versions": findings.versions,
    }


def _amount(amount: Amount) -> dict[str, int | None]:
    per_step = None if amount.bytes_per_step is None else round(amount.bytes_per_step)
    return {"grown_bytes": amount.grown_bytes, "bytes_per_step": per_step, "bytes_per_s": round(amount.bytes_per_s)}


def _forecast(forecast: Forecast) -> dict[str, float | None]:
    return {**vars(forecast), "earliest_s": round(forecast.earliest_s, 1), "latest_s": round(forecast.latest_s, 1)}


def suspect_as_json(suspect: Suspect) -> dict[str, Any]:
    stack, holder, store_site = suspect.stack, suspect.holder, suspect.store_site
    return {
        "memory": suspect.memory,
        "process": suspect.process,
        "phase": suspect.phase,
        **_amount(suspect.amount),
        "kind": holder and holder.category,
        "holder": (holder and holder.path) or None,
        "local_of": (holder and holder.function) or None,
        "items": suspect.items or None,
        "held_bytes": suspect.held_bytes,
        "pids": list(suspect.pids),
        "bound": holder and holder.bound,
        "ranks": list(suspect.ranks),
        "cell": suspect.rerun and suspect.rerun.cell,
        "kept_at": store_site and _place(store_site.frame),
        "kept_at_observed": store_site and store_site.is_observed,
        "kept_at_in_library": store_site and store_site.library_frame and _place(store_site.library_frame),
        "allocated_at": suspect.allocated_at and _place(suspect.allocated_at),
        "stack": None if stack is None else _stack(stack),
        "native": _native(suspect.native_frames) if suspect.native_frames else None,
    }


def _native(frames: Sequence[NativeFrame]) -> dict[str, Any]:
    def named(frame: NativeFrame) -> dict[str, str | None]:
        return {"library": frame.library or None, "function": frame.function or None}

    allocating = {**named(allocating_frame(frames)), "library": frames[-1].library or None}
    return {**allocating, "op": op_in(frames), "stack": list(map(named, frames))}


def _large_holder(row: LargeHolder) -> dict[str, Any]:
    holder, size = row.holder, row.size
    named = {"holder": holder.path, "kind": holder.category, "local_of": holder.function or None, "pid": row.pid}
    return {**named, "items": size.items or None, "held_bytes": sum(size.bytes_by_place.values())}


def _device(device: DeviceUse) -> dict[str, Any]:
    gpu, is_split = device.gpu, device.context_bytes is not None
    processes = [{"pid": p.pid, "name": p.name, "used_bytes": p.used_bytes} for p in device.other_processes or ()]
    pool = {"peak_allocated": device.highest_bytes, "reserved": device.reserved_bytes, "context": device.context_bytes}
    return {
        "place": device.place,
        "card": gpu
        and {"index": gpu.index, "name": gpu.name or None, "uuid": gpu.uuid, "certain": not device.is_guess},
        "total_bytes": gpu and gpu.total_bytes,
        "room_bytes": device.capacity_bytes,
        "used_bytes": device.used_bytes,
        **{f"{name}_bytes": None if device.is_from_outside else size for name, size in pool.items()},
        "others_bytes": device.rest_bytes if is_split else None,
        "tenants": None if device.other_processes is None else processes,
    }


def _one_for_each_place(findings: Findings) -> Iterable[StepPeak]:
    """A whole step comes after what else is shown of its place."""
    return {peak.place: peak for peak in findings.step_peaks}.values()


def _op(op: OpRow, place: str) -> dict[str, Any]:
    sizes = {f"{key}_bytes": getattr(op, f"{key}_bytes") for key in ("allocated", "freed", "kept", "level", "at_peak")}
    line = op.line and _place(op.line)
    return {"name": op.name, "place": place, "phase": op.phase, "layer": op.layer, "line": line, **sizes}


def _step_peak(peak: StepPeak) -> dict[str, Any]:
    return {
        "place": peak.place,
        "step": peak.step,
        "evaluation": peak.is_evaluation,
        "finished": peak.is_whole,
        "method": "counter" if peak.obstacle else "tracer",
        "allocated_bytes": peak.peak_bytes,
        "op": _op(peak.ops[peak.peak_op], peak.place),
        "parts": {**peak.parts, "unused": peak.unused_bytes},
        "layers": [{"layer": layer, "part": use, "bytes": size} for layer, use, size in peak.layers if layer],
    }


def _advice(advice: Advice) -> dict[str, Any]:
    facts: dict[str, Any]
    if isinstance(advice, BatchAdvice):
        facts = {"kind": "batch", "batch": advice.batch, "largest_batch": advice.largest}
    elif isinstance(advice, NoGradAdvice):
        facts = {"kind": "no_grad", "kept_bytes": advice.kept_bytes, "line": advice.line and _place(advice.line)}
    else:
        facts = {"kind": "recompute", "layers": [name for name, _ in advice.layers], "saved_bytes": advice.saved_bytes}
    return {**facts, "place": advice.place, "estimate": not isinstance(advice, NoGradAdvice)}


def _fit(fit: Fit, say: Translator) -> dict[str, Any]:
    changes = [
        {
            "kind": each.kind,
            "place": each.place,
            "before_bytes": each.before_bytes,
            "peak_bytes": each.peak_bytes,
            "fits": each.fits,
            "count": each.count or None,
            "accumulation": each.accumulation if each.kind == "batch" else None,
            "names": list(each.names),
            "summary": change_sentence(each, fit, say),
            "lines": lines_for(each, fit),
        }
        for each in fit.changes
    ]
    sizes = {"target_bytes": fit.target_bytes, "fixed_bytes": fit.fixed_bytes}
    return {"place": fit.place, **sizes, "fits": fit.fits, "no_batch_fits": fit.is_hopeless, "changes": changes}


def _snapshot(snapshots: Sequence[HeapSnapshotTaken]) -> dict[str, bool]:
    return {
        "sampled": any(each.was_sampled for each in snapshots),
        "cut_short": any(each.was_cut_short for each in snapshots),
    }


def _place(frame: Frame) -> dict[str, Any]:
    return {"file": frame.file, "line": frame.line}


def _ending(findings: Findings, crash: Crash | None) -> dict[str, Any] | None:
    post_mortem = findings.post_mortem
    if not (post_mortem and crash):
        ending = findings.ending
        return {"cause": "none", "certain": ending.how not in ("gone", "detached"), "facts": {}} if ending else None
    left = post_mortem.leftovers
    return {
        **_diagnosis(post_mortem.diagnosis, crash),
        "rank": post_mortem.rank,
        "threads": [{"name": t.name, "failed": t.has_failed, "stack": _stack(t.frames)} for t in post_mortem.threads],
        "leftovers": left and {"pids": [orphan.pid for orphan in left.orphans], "shm_files": list(left.shm_files)},
    }


def log_as_json(found: Diagnosis, say: Translator) -> dict[str, Any]:
    growth = found.growth and vars(found.growth).copy()
    return {**_diagnosis(found, explain_log(found, say)), "growth": growth, "log": found.source}


def _diagnosis(found: Diagnosis, crash: Crash) -> dict[str, Any]:
    facts = {**vars(found.facts), "samples": found.facts.samples and list(found.facts.samples)}
    return {
        "cause": found.cause,
        "certain": found.is_certain,
        "facts": {key: value for key, value in facts.items() if value is not None},
        "request": found.request,
        "summary": crash.why,
        "next": "\n".join(filter(None, [crash.next_step, crash.lines, *(crash.profiling or ())])) or None,
        "evidence": [vars(quote).copy() for quote in found.quotes],
        "native_stack": list(found.native_frames),
    }


def _stack(frames: Sequence[Frame]) -> list[dict[str, Any]]:
    return [{**_place(frame), "function": frame.function, "source": frame.source} for frame in frames]
