"""From the signs in a log to the first cause of its last failure."""

import itertools
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from paddlemem.crashlog import reasons
from paddlemem.crashlog.diagnosis import Diagnosis, Facts, Request
from paddlemem.crashlog.excerpt import Excerpt
from paddlemem.crashlog.frames import frames_in, phase_in
from paddlemem.crashlog.native import native_frames, op_in
from paddlemem.crashlog.progress import Step, growth_in, size_in, steps_between, steps_in
from paddlemem.crashlog.reading import blocks_of_text
from paddlemem.crashlog.rules import CUES, DATA_EXCEPTION, UNKNOWN_EXCEPTION, Rule, Strength
from paddlemem.crashlog.signs import Sign, signs_in, was_handled

# Prefetched batches and other ranks can print a few steps after the error that ends the run.
_STEPS_THAT_SURVIVE = 5
# How far a C++ stack or a traceback may reach from its message.
_REPORT_REACH = 40_000
_MOST_QUOTES = 4
HUGE_SHARE = 0.5
_HUGE_BYTES = 32 * 2**30
_SMALL_BYTES = 128 * 2**20
_MANY_STEPS = 500
_IN_LOADER = re.compile(
    r"DataLoader worker\(\d+\) caught|dataloader[/\\](?:fetcher|worker|collate)\.py"
    r"|in _thread_loop|reader[/\\]decorator\.py"
)
_MAKING_CONTEXT = re.compile(
    r"DeviceContext::\w*DeviceContext\(|GPUContext::(?:Impl::)?(?:Init|PartialInit)|cuda(?:SetDevice|StreamCreate)|SetDeviceId"
    r"|at [\[(]?\S{0,200}(?:device_context|gpu_resources|gpu_context|cuda_stream)\.(?:cc|h)|set_device\("
)
_MAKING_WEIGHTS = re.compile(r"startup_prog|create_parameter|initializer[/\\.]")
_GPU_FIGURES = re.compile(r"(\d{3,6}) ?MiB ?[/,] +(\d{4,6}) ?MiB")
_NAMED_OP = re.compile(r"\[operator < (?!read\b)(?:pd_\w+\.)?(\w{1,60}) > error\]|\b(?!reader)(\w{1,60}) raises an ")
_CALLED_OP = re.compile(r"_C_ops\.(?:final_state_)?(\w{1,60})\(")
_SHAPE = re.compile(r"with shape \(([\d, ]{1,200})\) and data type [a-z]{3,7}(\d{1,3})")
_GPU_IN_USE = re.compile(r"Please NOTE: device: (\d{1,3})")
_EVALUATING = re.compile(r"Start evaluating|Eval (?:begin|iter)|eval model:|Running Evaluation")
_FINISHED = re.compile(r"Pod completed|[Tt]rain(?:ing)? (?:is )?(?:completed?|finished|done)\b|训练完成|训练结束")
_EXIT_ZERO = re.compile(r"[Ee]xit (?:code|status):? 0\b(?!x)|echo \$\?\s+0\b")
_LOOKS_WRONG = re.compile(
    r"\b(?:ERROR|FATAL|CRITICAL)\b|Traceback \(most|can't open file|command not found|^F\d{4} \d\d:", re.MULTILINE
)


def diagnose_text(text: str, with_exceptions: bool = True) -> Diagnosis:
    return diagnose(blocks_of_text(text), with_exceptions)


def diagnose(blocks: Iterable[str], with_exceptions: bool = True) -> Diagnosis:
    """Without exceptions for a process that is known to have died of something else."""
    log = Excerpt(blocks, CUES)
    text = log.text
    signs, steps = signs_in(text), steps_in(text)
    failure = _last_failure([sign for sign in signs if with_exceptions or not sign.exception], steps)
    goes_on = bool(failure) and _was_survived(steps, failure[-1].at, len(text))
    if failure and (_ends_well(text, failure, steps) or (goes_on and not any(sign.rule.is_fatal for sign in failure))):
        return replace(_without_signs(log, steps), quotes=(log.quote(failure[0].at),), remarks=("survived",))
    if not failure:
        return _without_signs(log, steps)
    found = _explained(log, failure, [step for step in steps if step.at < failure[-1].at or not goes_on])
    return replace(found, remarks=(*found.remarks, "goes_on")) if goes_on else found


def first_among(diagnoses: Sequence[Diagnosis]) -> Diagnosis:
    """Of one job's processes, the one that brought the others down."""
    return max(diagnoses, key=lambda found: (found.strength, found.is_certain, len(found.quotes)))


def _was_survived(steps: list[Step], start: int, end: int) -> bool:
    return steps_between(steps, start, end, _STEPS_THAT_SURVIVE) == _STEPS_THAT_SURVIVE


def _ends_well(text: str, failure: list[Sign], steps: list[Step]) -> bool:
    """A script that catches an exception and gives up also exits with 0, so that alone proves nothing."""
    last = failure[-1].at
    if any(sign.rule.is_fatal and sign.rule.reason != reasons.STOPPED for sign in failure):
        return False
    is_skipped_sample = all(text.startswith("error happened", sign.at) for sign in failure)
    has_exception = any(sign.exception for sign in failure)
    return bool(
        _FINISHED.search(text, last)
        or (not has_exception and _EXIT_ZERO.search(text, last))
        or (is_skipped_sample and steps and steps[-1].at > last)
    )


def _deciding(failure: list[Sign]) -> Sign:
    first = max(failure, key=lambda sign: sign.rule.strength)
    # A rank aborts when its peer is gone.
    peers = (sign for sign in failure if sign.rule.reason == reasons.PEER_FAILED and sign.at < first.at)
    return next(peers, first) if first.signal == "SIGABRT" and first.rule.reason == reasons.SIGNAL else first


def _last_failure(signs: list[Sign], steps: list[Step]) -> list[Sign]:
    pairs = enumerate(itertools.pairwise(signs), 1)
    return signs[max((index for index, (a, b) in pairs if _was_survived(steps, a.at, b.at)), default=0) :]


def _without_signs(log: Excerpt, steps: list[Step]) -> Diagnosis:
    facts, growth = Facts(last_step=steps[-1].number if steps else None), growth_in(log.text, len(log.text))
    alarms = _LOOKS_WRONG.finditer(log.text, steps[-1].at if steps else 0)
    wrong = next((alarm for alarm in alarms if not was_handled(log.text, alarm.end())), None)
    if wrong and not _FINISHED.search(log.text, wrong.start()):
        return Diagnosis(
            reasons.UNKNOWN, "other-crash", False, facts, (log.quote(wrong.start()),), growth=growth, strength=1
        )
    # A killed process prints nothing, so a log cannot show that all went well.
    return Diagnosis(reasons.CLEAN if steps else reasons.NOTHING, "none", bool(steps), facts, growth=growth)


def _explained(log: Excerpt, failure: list[Sign], steps: list[Step]) -> Diagnosis:
    text, first = log.text, _deciding(failure)
    last_step = next((step for step in reversed(steps) if step.at < first.at), None)
    start = max(first.at - _REPORT_REACH, last_step.at if last_step else 0)
    before, after = text[start : first.at], text[first.at : first.at + _REPORT_REACH]
    near = [sign for sign in failure if start <= sign.at < first.at + _REPORT_REACH]
    groups = {key: value for sign in reversed(near) if sign.rule is first.rule for key, value in sign.groups.items()}
    rule = _refined(first.rule, before, after, failure, groups, has_steps=bool(steps))
    frames = () if rule.cause == "data-error" else _own_stack(before, after)
    facts = replace(
        _whereabouts(text, near, first, before),
        last_step=steps[-1].number if steps else None,
        op=groups.get("op") or _op(rule, near, before, after, frames),
        device=_device(rule, groups, text),
        requested_bytes=_requested_bytes(groups, after),
        available_bytes=size_in(groups["available"]) if "available" in groups else None,
        signal=first.signal or _signal(failure),
    )
    growth = growth_in(text, first.at)
    whole_bytes = size_in(groups["used"]) + (facts.available_bytes or 0) if "used" in groups else None
    quoted = {sign.rule.reason: sign for sign in reversed(near) if sign.rule.strength > Strength.EXIT}
    shown = [first, *(sign for sign in reversed(quoted.values()) if sign.rule.reason != first.rule.reason)]
    return Diagnosis(
        rule.reason,
        rule.cause,
        rule.is_certain,
        facts,
        tuple({quote.line: quote for quote in map(log.quote, (s.at for s in shown[:_MOST_QUOTES]))}.values()),
        frames,
        growth,
        _request(rule, facts, whole_bytes, has_grown=growth is not None),
        ("queue",) if rule.reason != reasons.READER_HIDDEN and "Blocking queue is killed" in before + after else (),
        device_bytes=whole_bytes,
        strength=rule.strength,
    )


def _refined(rule: Rule, before: str, after: str, failure: list[Sign], groups: dict[str, str], has_steps: bool) -> Rule:
    """The same words mean something else in another setting."""
    if rule is UNKNOWN_EXCEPTION:
        own = before.rpartition("Traceback (most")[2] + after[:200]
        hides = any(sign.rule.reason == reasons.READER_HIDDEN for sign in failure)
        return DATA_EXCEPTION if hides or _IN_LOADER.search(own) else rule
    if rule.cause == "device-oom" and not has_steps:
        is_small = size_in(groups.get("size", "0")) <= _SMALL_BYTES
        is_still_full = any(int(used) > 0.9 * int(total) for used, total in _GPU_FIGURES.findall(after))
        is_context = "size" not in groups and _MAKING_CONTEXT.search(before + after[:1000])
        if is_context or is_still_full or (is_small and _MAKING_WEIGHTS.search(before)):
            return replace(rule, reason=reasons.DEVICE_TAKEN, cause="device-occupied", is_certain=False)
    return rule


def _own_stack(before: str, after: str) -> tuple[str, ...]:
    """Paddle prints the stack before its message, and glibc after."""
    return native_frames(before + after.partition("Traceback (most recent call last):\n  File")[0])


def _whereabouts(text: str, near: list[Sign], first: Sign, before: str) -> Facts:
    raised = [sign for sign in near if sign.exception]
    own = first if first.exception else next((sign for sign in reversed(raised) if sign.at <= first.at), None)
    if own and _IN_LOADER.match(text, first.at + len(own.exception or "") + 2):
        # A worker's traceback follows the exception that passes it on.
        own = next((sign for sign in raised if sign.at > own.at and sign.exception == own.exception), own)
    trace = text[max(own.at - _REPORT_REACH, 0) : own.at].rpartition("Traceback (most")[2] if own else ""
    frames = frames_in(trace)
    line = next((frame for frame in reversed(frames) if frame.is_user_code), None)
    return Facts(
        phase="evaluation" if _EVALUATING.search(before) and phase_in(frames) == "forward" else phase_in(frames),
        exception=own.exception if own else None,
        file=line.file if line else None,
        line=line.line if line else None,
    )


def _op(rule: Rule, near: list[Sign], before: str, after: str, frames: Sequence[str]) -> str | None:
    if transform := next((sign.groups["op"] for sign in near if "op" in sign.groups), None):
        return transform
    if rule.reason in (
        reasons.BAD_DATA,
        reasons.READER_HIDDEN,
        reasons.KILLED,
        reasons.WORKER_LOST,
        reasons.INTERRUPTED,
        reasons.STOPPED,
    ):
        return None
    if named := _NAMED_OP.search(before[-2000:] + after):
        return named[1] or named[2]
    return op_in(frames) or next(reversed(_CALLED_OP.findall(before)), None)


def _device(rule: Rule, groups: dict[str, str], text: str) -> str | None:
    if rule.reason == reasons.HOST_FULL:
        return "cpu"
    if "family" in groups:
        return f"{groups['family'].lower()}:{groups['index']}"
    in_use = set(_GPU_IN_USE.findall(text)) if "device" in rule.cause else set()
    return f"gpu:{in_use.pop()}" if len(in_use) == 1 else None


def _requested_bytes(groups: dict[str, str], after: str) -> int | None:
    if shape := _SHAPE.search(after[:300]):
        return math.prod(map(int, re.findall(r"\d+", shape[1]))) * int(shape[2]) // 8
    return size_in(groups["size"]) if "size" in groups else None


def _signal(failure: list[Sign]) -> str | None:
    """A launcher ends the other ranks with SIGTERM."""
    return next((sign.signal for sign in failure if sign.signal and sign.signal != "SIGTERM"), None)


def _request(rule: Rule, facts: Facts, whole_bytes: int | None, has_grown: bool) -> Request | None:
    if rule.reason not in (reasons.HOST_FULL, reasons.DEVICE_FULL):
        return None
    size_bytes = facts.requested_bytes or 0
    if size_bytes >= (HUGE_SHARE * whole_bytes if whole_bytes else _HUGE_BYTES):
        return "huge"
    if has_grown:
        return "victim"
    return "late" if (facts.last_step or 0) >= _MANY_STEPS and facts.phase != "evaluation" else None
