"""Adds to the cause of a crash what the recording knows better than any text: step, phase, line, GPU and request."""

from collections.abc import Sequence
from dataclasses import replace

from paddlemem.analysis import thresholds
from paddlemem.analysis.crash import reasons
from paddlemem.analysis.findings import DeviceUse, Findings
from paddlemem.analysis.leaks.segments import steps_of
from paddlemem.core.run.reader import ProcessLog, Run
from paddlemem.core.run.records import Frame, ThreadStack
from paddlemem.crashlog.diagnose import HUGE_SHARE
from paddlemem.crashlog.diagnosis import Diagnosis, Facts, Program, Request
from paddlemem.crashlog.frames import phase_in
from paddlemem.crashlog.rules import device as device_rules

_MAKING_WEIGHTS = ("create_parameter", "_add_accumulator")


def with_context(
    found: Diagnosis,
    threads: Sequence[ThreadStack],
    raised_s: float | None,
    log: ProcessLog | None,
    run: Run,
    findings: Findings,
) -> Diagnosis:
    """`raised_s` is the time of the exception, if it died of one."""
    dump = run.crash_dumps.get(log.pid) if log else None
    main = next((t for t in threads if t.has_failed), None) or next(iter(threads), None)
    frames = main.frames if main else ()
    line = next((frame for frame in reversed(frames) if frame.is_user_code), None)
    is_evaluating = bool(dump and dump.is_evaluating) or _was_in_evaluation(log, raised_s)
    is_in_an_op = found.cause not in ("data-error", "interrupted") and bool(main and main.has_failed)
    device = _device(found, findings)
    facts = replace(
        found.facts,
        last_step=max(dump.steps if dump else 0, steps_of(log) if log else 0) or found.facts.last_step,
        phase="evaluation" if is_evaluating else found.facts.phase or phase_in(frames),
        op=found.facts.op or (_op_called(frames) if is_in_an_op else None),
        device=device.place if device else found.facts.device,
        file=line.file if line else None,
        line=line.line if line else None,
    )
    if found.cause in ("device-oom", "device-occupied"):
        found = _on_its_device(found, facts, device, run, findings)
    if found.reason == device_rules.FULL and any(frame.function in _MAKING_WEIGHTS for frame in frames):
        found = replace(found, reason=reasons.MODEL_TOO_LARGE)
    suite = next((window.suite for each in run.processes for window in each.op_windows if window.suite), None)
    program = Program(suite, is_inference=findings.is_by_request)
    return replace(found, facts=facts, growth=None, program=program, request=_request(found, facts, device, findings))


def _was_in_evaluation(log: ProcessLog | None, at_s: float | None) -> bool:
    last = log.spans[-1] if log and log.spans else None
    return bool(
        last and at_s is not None and last.phase == "evaluation" and abs(last.end_s - at_s) < thresholds.READING_LAG_S
    )


def _device(found: Diagnosis, findings: Findings) -> DeviceUse | None:
    devices = [device for device in findings.devices if found.facts.device in (None, device.place)]
    return max(devices, key=lambda device: device.highest_bytes, default=None) if "device" in found.cause else None


def _on_its_device(found: Diagnosis, facts: Facts, device: DeviceUse | None, run: Run, findings: Findings) -> Diagnosis:
    """A log can only guess who held it. Here others are blamed if they were seen, or if the run held too little."""
    total_bytes = (device and device.gpu and device.gpu.total_bytes) or 0
    others_bytes = (device and device.rest_bytes) or 0
    if (total_bytes and others_bytes > thresholds.CONTENDED_SHARE * total_bytes) or (
        device is None and findings.contentions
    ):
        return replace(found, reason=reasons.DEVICE_SHARED, cause="device-occupied", is_certain=True)
    own_bytes = device.reserved_bytes + (facts.requested_bytes or 0) if device else 0
    whole_bytes = found.device_bytes or (device and device.capacity_bytes) or 0
    is_own = own_bytes > thresholds.CONTENDED_SHARE * whole_bytes
    if (
        found.reason == device_rules.TAKEN and (is_own or run.gpus or facts.last_step)
    ) or found.reason == device_rules.FULL_EARLY:
        is_certain = bool(whole_bytes or run.gpus or facts.last_step)
        return replace(found, reason=device_rules.FULL, cause="device-oom", is_certain=is_certain)
    if found.reason == device_rules.PLUG_IN_FAILED and is_own:
        return replace(found, reason=device_rules.FULL, is_certain=True)
    return found


def _request(found: Diagnosis, facts: Facts, device: DeviceUse | None, findings: Findings) -> Request | None:
    if found.cause not in ("host-oom", "device-oom"):
        return None
    on_device = found.cause == "device-oom"
    whole_bytes = (device and device.capacity_bytes) if on_device else findings.limit_bytes
    size_bytes, rise = facts.requested_bytes or 0, findings.rise
    climb_bytes = rise.amount.grown_bytes if rise and (rise.memory == "device") == on_device else 0
    if size_bytes > climb_bytes and (
        size_bytes >= HUGE_SHARE * whole_bytes if whole_bytes else found.request == "huge"
    ):
        return "huge"
    has_climbed = climb_bytes > size_bytes and rise is not None and findings.reason != "stepwise"
    return "victim" if has_climbed and (findings.verdict == "leak" or findings.suspects) else None


def _op_called(frames: Sequence[Frame]) -> str | None:
    """Paddle's Python functions are named after their ops."""
    inner = frames[-1] if frames else None
    if inner is None or inner.is_user_code or not inner.file.startswith("paddle/"):
        return None
    called = (inner.source or "").partition("_C_ops.")[2].partition("(")[0]
    return called or next((f.function for f in frames if f.function == "to_tensor"), None)
