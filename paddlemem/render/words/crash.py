"""The cause of a crash, in words."""

import shlex
from dataclasses import dataclass, replace

from paddlemem.analysis.crash import reasons
from paddlemem.analysis.findings import Findings, PostMortem, Suspect
from paddlemem.core.i18n import N_, Translator
from paddlemem.core.run.records import Leftovers, ThreadStack
from paddlemem.crashlog.diagnose import NOTHING, UNKNOWN
from paddlemem.crashlog.diagnosis import Diagnosis
from paddlemem.crashlog.rules import host
from paddlemem.crashlog.rules.rule import CAUSE_TITLES, MEMORY_CAUSES
from paddlemem.render.words import units
from paddlemem.render.words.fit import first_remedy
from paddlemem.render.words.names import phase_name, place
from paddlemem.render.words.next_run import profiling_line, suite_settings

_MOST_NAMED = 8
_MOST_FILES = 2
_NOTICED_LATE = ("heap-corruption", "illegal-device-access", "hung")
_OWN_NEXT_STEP = (host.GUARD, reasons.MODEL_TOO_LARGE)
# What is said of the allocation that failed, and the next step.
_REQUESTS = {
    "huge": (
        N_("One request of {size} was too large by itself."),
        N_("Check the shapes there: one oversized input or batch, or a broadcast that was not meant."),
    ),
    "victim": (
        N_("Memory had been climbing, so the allocation that failed is not the cause."),
        N_("Fix the leak: a smaller batch or more memory would only put the end off."),
    ),
    "late": (
        N_("Many steps had run, so the real cause may be a leak, or one very large sample."),
        "",
    ),
}
_REMARKS = {
    "survived": N_("The quoted error was survived: training went on after it."),
    "goes_on": N_("Training goes on later in the log, so it was started again or this was another process."),
    "queue": N_('"Blocking queue is killed" is only the consequence.'),
    "worker": N_("It was a DataLoader worker that died."),
    "heap": N_("Its heap is corrupt, and more memory will not help."),
    "had_hung": N_("It then hung until it was ended."),
}


@dataclass(frozen=True)
class Stack:
    title: str
    lines: tuple[str, ...]
    is_native: bool = False


@dataclass(frozen=True)
class Crash:
    badge: str
    is_failure: bool
    why: str
    facts: tuple[tuple[str, str], ...]
    quotes: tuple[str, ...]
    next_step: str
    stacks: tuple[Stack, ...]
    leftovers: str = ""
    needs_its_quote: bool = False  # the cause's sentence does not say what the error was
    profiling: tuple[str, str] | None = None  # a sentence and its line, for a run that was not profiled
    lines: str = ""  # of code, for the next step


def explain_log(found: Diagnosis, say: Translator) -> Crash:
    is_memory = found.cause in MEMORY_CAUSES and found.reason != host.GUARD
    return replace(_explain(found, say), profiling=profiling_line(found.program, say) if is_memory else None)


def _explain(found: Diagnosis, say: Translator, leak: str = "", remedy: tuple[str, str] = ("", "")) -> Crash:
    cause, growth = say(CAUSE_TITLES[found.cause]), found.growth
    is_unsure = not found.is_certain and found.cause not in ("none", "other-crash")
    about_request, step_for_request = _REQUESTS[found.request] if found.request else ("", "")
    request = say(about_request, size=units.size(found.facts.requested_bytes or 0))
    if found.request == "victim" and found.facts.signal == "SIGKILL":  # no allocation failed
        request = say("Memory had been climbing.")
    if found.request == "victim" and leak:
        request = say.join(request, say("The leak: {leak}.", leak=leak))
    grown = None
    if growth:
        first, last = units.size(growth.first_bytes), units.size(growth.last_bytes)
        grown = say("The log's {name} rose steadily from {first} to {last}.", name=growth.name, first=first, last=last)
    # `--guard` leaves something more urgent to do.
    has_own_step = found.request in (None, "late") or found.reason == host.GUARD
    if remedy[0] and found.request in (None, "huge") and found.reason not in _OWN_NEXT_STEP:
        next_step, lines = say.join(remedy[0], say(step_for_request)), remedy[1]
    elif has_own_step:
        own_step = (found.program.is_inference and found.reason.in_inference) or found.reason.next_step
        sentence, lines = suite_settings(found, say)
        next_step = say.join(say(own_step), say(step_for_request), sentence)
    else:
        sentence, lines = suite_settings(found, say) if found.request == "huge" else ("", "")
        next_step = say.join(say(step_for_request), sentence)
    badge = say("{cause}, likely", cause=cause) if is_unsure else cause
    return Crash(
        badge=say("Not recognised") if found.reason in (UNKNOWN, NOTHING) else badge,
        is_failure=found.cause not in ("none", "interrupted"),
        why=say.join(say(found.reason.why), *(say(_REMARKS[key]) for key in found.remarks), grown, request),
        facts=_facts(found, say),
        quotes=tuple(quote.text if quote.line is None else f"{quote.line}: {quote.text}" for quote in found.quotes),
        next_step=next_step and say("Next: {step}", step=next_step),
        stacks=(Stack(say("C++ stack, innermost first"), found.native_frames, True),) if found.native_frames else (),
        needs_its_quote=found.cause in ("data-error", "other-crash", "hung"),
        lines=lines,
    )


def explain_post_mortem(post_mortem: PostMortem, findings: Findings, say: Translator) -> Crash:
    on_device = post_mortem.diagnosis.cause == "device-oom"
    leak = next((_name(suspect) for suspect in findings.suspects if (suspect.memory == "device") == on_device), "")
    crash = _explain(post_mortem.diagnosis, say, leak, first_remedy(findings.fit, say))
    rank = () if post_mortem.rank is None else ((say("Rank"), str(post_mortem.rank)),)
    # A kernel has ten threads of its own.
    others = [t for t in post_mortem.threads[1:] if not (t.has_failed or any(frame.is_user_code for frame in t.frames))]
    stacks = [_stack(thread, post_mortem, say) for thread in post_mortem.threads if thread not in others]
    if others:
        lines = (line for t in others for line in (f"[{t.name or hex(t.ident)}]", *_stack(t, post_mortem, say).lines))
        stacks.append(Stack(say("Python stacks of {count} threads of libraries", count=len(others)), tuple(lines)))
    leftovers = _leftovers(post_mortem.leftovers, post_mortem.folder, say) if post_mortem.leftovers else ""
    held = [
        (
            say("Reserved by this run"),
            say("{size} of {limit}", size=units.size(each.reserved_bytes), limit=units.size(each.capacity_bytes)),
        )
        for each in findings.devices
        if on_device and each.place == post_mortem.diagnosis.facts.device and each.capacity_bytes
    ]
    labels = {} if post_mortem.is_step_exact else {say("Last step"): say("Last step seen")}
    facts = ((labels.get(label, label), value) for label, value in crash.facts)
    return replace(crash, facts=(*rank, *facts, *held), stacks=(*crash.stacks, *stacks), leftovers=leftovers)


def _facts(found: Diagnosis, say: Translator) -> tuple[tuple[str, str], ...]:
    facts, samples = found.facts, found.facts.samples or ()
    shown = {
        say("Log"): found.source,
        say("Last step"): None if facts.last_step is None else f"{facts.last_step:,}",
        say("Phase"): facts.phase and phase_name(facts.phase, say),
        say("Noticed in") if found.cause in _NOTICED_LATE else say("Op"): facts.op,
        say("Device"): facts.device,
        say("Requested"): facts.requested_bytes and units.size(facts.requested_bytes),
        say("Available"): None if facts.available_bytes is None else units.size(facts.available_bytes),
        say("Signal"): facts.signal,
        say("Exception"): facts.exception,
        say("Your line"): facts.file and f"{facts.file}:{facts.line}",
        say("Sample") if len(samples) == 1 else say("Samples of the batch"): _some(
            list(map(str, samples)), _MOST_NAMED, say
        ),
    }
    return tuple((label, str(value)) for label, value in shown.items() if value)


def _name(suspect: Suspect) -> str:
    line = suspect.kept_at or suspect.allocated_at
    holder, at = suspect.holder.path if suspect.holder else "", place(line) if line else ""
    return f"{holder} ({at})" if holder and at else holder or at


def _stack(thread: ThreadStack, post_mortem: PostMortem, say: Translator) -> Stack:
    title = (
        N_("Python stack of {name}")
        if post_mortem.are_threads_exact
        else N_("Python stack of {name}, last seen before the end")
    )
    if thread.has_failed:
        title = N_("Python stack where it failed")
    lines = (f"{place(f)} {f.function}" + (f"    {f.source}" if f.source else "") for f in thread.frames)
    return Stack(say(title, name=thread.name or hex(thread.ident)), tuple(lines))


def _leftovers(leftovers: Leftovers, folder: str, say: Translator) -> str:
    pids, names = [str(orphan.pid) for orphan in leftovers.orphans], list(leftovers.shm_files)
    size = units.size(leftovers.shm_bytes)
    return say.join(
        say("Workers were left running: {pids}.", pids=_some(pids, _MOST_NAMED, say)) if pids else None,
        say("Files were left in /dev/shm ({size}): {names}.", size=size, names=_some(names, _MOST_FILES, say))
        if names
        else None,
        say("To remove just these: {command}", command=shlex.join(["paddlemem", "clean", folder or "DIR"])),
    )


def _some(items: list[str], most: int, say: Translator) -> str:
    return say.commas([*items[:most], *[f"… ({len(items)})"] * (len(items) > most)])
