"""From the signs in a log to the first cause of its last failure."""

import itertools
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from paddlemem.core.i18n import N_
from paddlemem.crashlog.diagnosis import Diagnosis, Facts, Request
from paddlemem.crashlog.excerpt import Excerpt, Quote
from paddlemem.crashlog.figures import size_in
from paddlemem.crashlog.frames import frames_in, phase_in
from paddlemem.crashlog.native import native_frames, op_in
from paddlemem.crashlog.program import program_in
from paddlemem.crashlog.progress import Step, growth_in, requests_in, steps_between, steps_in
from paddlemem.crashlog.reading import blocks_of_text
from paddlemem.crashlog.rules import CUES, RULES, data, device, host, native, process
from paddlemem.crashlog.rules.rule import Context, Reason, Rule, Strength
from paddlemem.crashlog.signs import Sign, signs_in, was_handled

CLEAN = Reason(
    N_("The log shows no failure."),
    N_('If the run did die, it was killed without a message. See whether `dmesg` says "Out of memory".'),
)
NOTHING = Reason(
    N_("The text shows neither a failure nor training steps that paddlemem recognises."),
    N_("Give the whole log, with standard output and standard error."),
)
UNKNOWN = Reason(
    N_("The log reports an error that paddlemem has no rule for."),
    N_("Start from the quoted line."),
)

# Prefetched batches and other ranks can print a few steps after the error that ends the run.
_STEPS_THAT_SURVIVE = 5
# How far a C++ stack or a traceback may reach from its message.
_REPORT_REACH = 40_000
_MOST_QUOTES = 4
_MOST_ALARMS, _LINE_REACH = 2000, 4000
HUGE_SHARE = 0.5
_HUGE_BYTES = 32 * 2**30
_MANY_STEPS = 500
# A server goes on with a new worker, or a notebook with a new cell, and what follows is another failure.
_RESTARTED = re.compile(r"Booting worker with pid|\nIn \[[\d ]{1,6}\]:")
_WORKER = re.compile(r"\(pid:(\d{1,9})\)")
_NAMED_OP = re.compile(r"\[operator < (?!read\b)(?:pd_\w+\.)?(\w{1,60}) > error\]|\b(?!reader)(\w{1,60}) raises an ")
_CALLED_OP = re.compile(r"_C_ops\.(?:final_state_)?(\w{1,60})\(")
_SHAPE = re.compile(r"with shape \(([\d, ]{1,200})\) and data type [a-z]{3,7}(\d{1,3})")
_GPU_IN_USE = re.compile(r"Please NOTE: device: (\d{1,3})")
_EVALUATING = re.compile(r"Start evaluating|Eval (?:begin|iter)|eval model:|Running Evaluation")
_FINISHED = re.compile(r"Pod completed|[Tt]rain(?:ing)? (?:is )?(?:completed?|finished|done)\b|训练完成|训练结束")
_EXIT_ZERO = re.compile(r"[Ee]xit (?:code|status):? 0\b(?!x)|echo \$\?\s+0\b")
# Settings and metrics have such words too, but inside a longer name or before a number.
_LOOKS_WRONG = re.compile(
    r"""\b(?:ERROR|FATAL|CRITICAL|PANIC)\b(?!\W{1,3}\d{1,9}\.\d) | Traceback\s\(most | \b[EF]\d{4}\s\d\d: | \[E\]
    | \b\w{0,60}(?:[Ee]rror|Exception)(?:\(\d{1,6}\))?\s?[:：](?!\s{0,9}(?:[-\d.]|None|False|True|null|nan|\[\]))
    | \b(?:[Ff]atal|[Ff]ailed|FAILED|[Ff]ailure|[Cc]rashed|panic(?:ked)?)\b
      (?![_'"]|\s?[:=]\s?(?:0|None|False)\b)(?<!\b0\sfailed)
    | Error\sMessage\sSummary | Enforce\w{0,9}\s?: | Assertion\b | core\sdumped | undefined\ssymbol
    | Permission\sdenied
    | can't\sopen\sfile | command\snot\sfound | No\ssuch\sfile | No\sspace\sleft | \[Hint:
    | \berror\swhile\b | Trace/breakpoint | Bad\ssystem\scall | limit\sexceeded
    | (?:(?<![a-z]\s)|(?<=\bis\s)|(?<=\bran\s))\b(?i:out\sof\smemory)\b
    | (?:报错 | 出错 | 失败(?!率) | 错误(?!率) | 异常(?!检测))(?![^\s'"]{0,20}['"])""",
    re.VERBOSE,
)
_ONLY_WARNS = re.compile(r"warn|\bW\d{4} \d\d:|警告|Namespace\(", re.IGNORECASE)
_RELOADED = re.compile(r"ERROR\] Worker \(pid:\d{1,9}\) was sent SIG(?:TERM|HUP|INT|QUIT)")
_WITHOUT_OP = (data.BAD_SAMPLE, data.READER_HIDDEN, host.KILLED, host.WORKER_LOST, process.INTERRUPTED, process.STOPPED)


def diagnose_text(text: str, with_exceptions: bool = True, has_trained: bool = False) -> Diagnosis:
    return diagnose(blocks_of_text(text), with_exceptions, has_trained)


def diagnose(blocks: Iterable[str], with_exceptions: bool = True, has_trained: bool = False) -> Diagnosis:
    """A recording may know that the process died of no exception, or that steps came before this text."""
    log = Excerpt(blocks, CUES)
    text = log.text
    signs, steps = signs_in(text), steps_in(text)
    work = sorted([*steps, *requests_in(text)])
    failure = _last_failure(text, [sign for sign in signs if with_exceptions or not sign.exception], work)
    if not failure:
        return _without_signs(log, steps)
    goes_on = _was_survived(failure[-1], work, len(text))
    if _ends_well(text, failure, steps) or (goes_on and not any(sign.rule.is_fatal for sign in failure)):
        found = _without_signs(log, steps, after=failure[-1].at)
        return (
            found
            if found.reason == UNKNOWN
            else replace(found, quotes=(log.quote(failure[0].at),), remarks=("survived",))
        )
    steps = [step for step in steps if step.at < failure[-1].at or not goes_on]
    has_trained = has_trained or bool(steps)
    found = _explained(log, failure, steps, has_trained, has_trained or any(each.at < failure[0].at for each in work))
    return replace(found, remarks=(*found.remarks, "goes_on")) if goes_on else found


def first_among(diagnoses: Sequence[Diagnosis]) -> Diagnosis:
    """Of one job's processes, the one that brought the others down."""
    return max(diagnoses, key=lambda found: (found.strength, found.is_certain, len(found.quotes)))


def _was_survived(sign: Sign, work: list[Step], end: int) -> bool:
    enough = 1 if sign.rule.is_warning else _STEPS_THAT_SURVIVE
    return steps_between(work, sign.at, end, enough) == enough


def _ends_well(text: str, failure: list[Sign], steps: list[Step]) -> bool:
    """A script that catches an exception and gives up also exits with 0 and may say "finished". That proves nothing."""
    last = failure[-1].at
    if any(sign.rule.is_fatal and sign.rule.reason != process.STOPPED for sign in failure):
        return False
    is_skipped_sample = all(text.startswith("error happened", sign.at) for sign in failure)
    has_exception = any(sign.exception for sign in failure)
    has_stepped = bool(steps) and steps[-1].at > last
    return bool(
        ((has_stepped or not has_exception) and _FINISHED.search(text, last))
        or (not has_exception and _EXIT_ZERO.search(text, last))
        or (is_skipped_sample and has_stepped)
    )


def _deciding(failure: list[Sign]) -> Sign:
    first = max(failure, key=lambda sign: sign.rule.strength)
    # A rank aborts when its peer is gone.
    peers = (sign for sign in failure if sign.rule.reason == process.PEER_FAILED and sign.at < first.at)
    return next(peers, first) if first.signal == "SIGABRT" and first.rule.reason == native.SIGNAL else first


def _last_failure(text: str, signs: list[Sign], work: list[Step]) -> list[Sign]:
    def workers(sign: Sign) -> set[str]:
        return set(_WORKER.findall(text, max(sign.at - 20, 0), sign.at + 35))

    def is_new(earlier: Sign, later: Sign) -> bool:
        is_restart = later.rule.cause != "interrupted" and _RESTARTED.search(text, earlier.at, later.at)
        is_other_worker = workers(earlier) and workers(later) and workers(earlier) != workers(later)
        return bool(is_restart or is_other_worker) or _was_survived(earlier, work, later.at)

    return signs[max((n for n, pair in enumerate(itertools.pairwise(signs), 1) if is_new(*pair)), default=0) :]


def _without_signs(log: Excerpt, steps: list[Step], after: int | None = None) -> Diagnosis:
    """`after` is the place of a known error that the run survived."""
    text = log.text
    facts, growth = Facts(last_step=steps[-1].number if steps else None), growth_in(text, len(text))
    # Training went on after whatever is before here.
    numbers = list({step.number: step.at for step in steps[-20 * _STEPS_THAT_SURVIVE :]}.values())
    last_start = min(numbers[-_STEPS_THAT_SURVIVE:]) if len(numbers) >= _STEPS_THAT_SURVIVE else 0
    if after is not None:
        last_start = max(text.find("\n", after), steps[-1].at if steps else 0)
    last_start = max([last_start, *(end.end() for end in _FINISHED.finditer(text, last_start))])
    if wrong := _first_error(log, last_start):
        return Diagnosis(UNKNOWN, "other-crash", False, facts, wrong, growth=growth, strength=Strength.EXIT)
    survived = _first_error(log, 0)
    # A killed process prints nothing, so only a log that says so shows that all went well.
    has_ended = bool(steps and (_FINISHED.search(text, steps[-1].at) or _EXIT_ZERO.search(text, steps[-1].at)))
    found = Diagnosis(CLEAN if steps else NOTHING, "none", has_ended, facts, survived, growth=growth)
    return replace(found, remarks=("survived",)) if survived else found


def _first_error(log: Excerpt, start: int) -> tuple[Quote, ...]:
    text = log.text
    for alarm in itertools.islice(_LOOKS_WRONG.finditer(text, start), _MOST_ALARMS):
        line = text[max(alarm.start() - _LINE_REACH, 0) : alarm.start()].rpartition("\n")[2]
        is_harmless = _ONLY_WARNS.search(line) and "memory" not in alarm[0].lower()
        if not (is_harmless or _RELOADED.match(text, alarm.start()) or was_handled(text, alarm.end())):
            return (log.quote(alarm.start()),)
    return ()


def _explained(log: Excerpt, failure: list[Sign], steps: list[Step], has_trained: bool, has_run: bool) -> Diagnosis:
    text, first = log.text, _deciding(failure)
    last_step = next((step for step in reversed(steps) if step.at < first.at), None)
    start = max(first.at - _REPORT_REACH, last_step.at if last_step else 0)
    before, after = text[start : first.at], text[first.at : first.at + _REPORT_REACH]
    near = [sign for sign in failure if start <= sign.at < first.at + _REPORT_REACH]
    groups = {key: value for sign in reversed(near) if sign.rule is first.rule for key, value in sign.groups.items()}
    signal, reasons = first.signal or _signal(failure), frozenset(sign.rule.reason for sign in failure)
    rule = _narrowed(first.rule, Context(before, after, groups, signal, has_run, reasons))
    frames = () if rule.cause == "data-error" else _own_stack(before, after)
    facts = replace(
        _whereabouts(text, near, first, before),
        last_step=steps[-1].number if steps else None,
        op=groups.get("op") or _op(rule, near, before, after, frames),
        device=_device(rule, groups, text),
        requested_bytes=_requested_bytes(groups, after),
        available_bytes=size_in(groups["available"]) if "available" in groups else None,
        signal=signal,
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
        ("queue",) if rule.reason != data.READER_HIDDEN and "Blocking queue is killed" in before + after else (),
        device_bytes=whole_bytes,
        program=program_in(text, first.at, has_trained),
        strength=first.rule.strength,
    )


def _narrowed(rule: Rule, context: Context) -> Rule:
    """The same words mean something else in another setting."""
    seen = {rule.reason}
    while narrower := next((each for each in RULES if rule.reason in each.narrows and each.when(context)), None):
        rule = narrower
        if rule.reason in seen:
            break
        seen.add(rule.reason)
    return rule


def _own_stack(before: str, after: str) -> tuple[str, ...]:
    """Paddle prints the stack before its message, and glibc after."""
    return native_frames(before + after.partition("Traceback (most recent call last):\n  File")[0])


def _whereabouts(text: str, near: list[Sign], first: Sign, before: str) -> Facts:
    raised = [sign for sign in near if sign.exception]
    own = first if first.exception else next((sign for sign in reversed(raised) if sign.at <= first.at), None)
    if own and data.IN_LOADER.match(text, first.at + len(own.exception or "") + 2):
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
    if rule.reason in _WITHOUT_OP:
        return None
    if named := _NAMED_OP.search(before[-2000:] + after):
        return named[1] or named[2]
    return op_in(frames) or next(reversed(_CALLED_OP.findall(before)), None)


def _device(rule: Rule, groups: dict[str, str], text: str) -> str | None:
    if rule.reason == host.FULL:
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
    if rule.reason not in (host.FULL, device.FULL):
        return None
    size_bytes = facts.requested_bytes or 0
    if size_bytes >= (HUGE_SHARE * whole_bytes if whole_bytes else _HUGE_BYTES):
        return "huge"
    if has_grown:
        return "victim"
    return "late" if (facts.last_step or 0) >= _MANY_STEPS and facts.phase != "evaluation" else None
