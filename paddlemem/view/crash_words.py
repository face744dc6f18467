"""The cause of a crash, in words."""

import shlex
from dataclasses import dataclass, replace

from paddlemem.analysis.findings import Death, Suspect
from paddlemem.crashlog.diagnosis import Diagnosis
from paddlemem.run.records import Leftovers, ThreadStack
from paddlemem.view import units
from paddlemem.view.messages import Messages

_MOST_NAMED = 8
_MOST_FILES = 2
_NOTICED_LATE = ("heap-corruption", "illegal-device-access", "hung")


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


def explain_log(found: Diagnosis, say: Messages, leak: str = "") -> Crash:
    cause, growth = say(f"cause.{found.cause}"), found.growth
    is_unsure = not found.is_certain and found.cause not in ("none", "other-crash")
    request = found.request and say(
        "request.victim_of" if found.request == "victim" and leak else f"request.{found.request}",
        size=units.size(found.facts.requested_bytes or 0),
        leak=leak,
    )
    grown = None
    if growth:
        first, last = units.size(growth.first_bytes), units.size(growth.last_bytes)
        grown = say("crash.growth", name=growth.name, first=first, last=last)
    # `--guard` leaves something more urgent to do.
    steps = [found.reason] * (found.request in (None, "late") or found.reason == "guard") + [found.request]
    next_step = say.join(*(say(f"next.{key}") for key in steps if key))
    badge = say("crash.likely", cause=cause) if is_unsure else cause
    return Crash(
        badge=say("crash.unrecognised") if found.reason in ("unknown", "nothing") else badge,
        is_failure=found.cause not in ("none", "interrupted"),
        why=say.join(say(f"why.{found.reason}"), *(say(f"remark.{key}") for key in found.remarks), grown, request),
        facts=_facts(found, say),
        quotes=tuple(quote.text if quote.line is None else f"{quote.line}: {quote.text}" for quote in found.quotes),
        next_step=next_step and say("crash.next", step=next_step),
        stacks=(Stack(say("crash.native"), found.native_frames, True),) if found.native_frames else (),
    )


def explain_death(death: Death, suspects: tuple[Suspect, ...], say: Messages) -> Crash:
    on_device = death.diagnosis.cause == "device-oom"
    leak = next((_name(suspect) for suspect in suspects if (suspect.memory == "device") == on_device), "")
    crash = explain_log(death.diagnosis, say, leak)
    rank = () if death.rank is None else ((say("column.rank"), str(death.rank)),)
    # A kernel has ten threads of its own.
    others = [t for t in death.threads[1:] if not (t.has_failed or any(frame.is_user_code for frame in t.frames))]
    stacks = [_stack(thread, death, say) for thread in death.threads if thread not in others]
    if others:
        lines = (line for t in others for line in (f"[{t.name or hex(t.ident)}]", *_stack(t, death, say).lines))
        stacks.append(Stack(say("crash.other_threads", count=len(others)), tuple(lines)))
    leftovers = _leftovers(death.leftovers, death.folder, say) if death.leftovers else ""
    labels = {} if death.is_step_exact else {say("crash.last_step"): say("crash.last_step_seen")}
    facts = ((labels.get(label, label), value) for label, value in crash.facts)
    return replace(crash, facts=(*rank, *facts), stacks=(*crash.stacks, *stacks), leftovers=leftovers)


def _facts(found: Diagnosis, say: Messages) -> tuple[tuple[str, str], ...]:
    facts, samples = found.facts, found.facts.samples or ()
    shown = {
        "source": found.source,
        "last_step": None if facts.last_step is None else f"{facts.last_step:,}",
        "phase": facts.phase and say(f"short.{facts.phase}"),
        "noticed_in" if found.cause in _NOTICED_LATE else "op": facts.op,
        "device": facts.device,
        "requested_bytes": facts.requested_bytes and units.size(facts.requested_bytes),
        "available_bytes": None if facts.available_bytes is None else units.size(facts.available_bytes),
        "signal": facts.signal,
        "exception": facts.exception,
        "line": facts.file and f"{facts.file}:{facts.line}",
        "sample" if len(samples) == 1 else "samples": _some(list(map(str, samples)), _MOST_NAMED, say),
    }
    return tuple((say(f"crash.{key}"), str(value)) for key, value in shown.items() if value)


def _name(suspect: Suspect) -> str:
    line = suspect.kept_at or suspect.allocated_at
    holder, place = suspect.holder.path if suspect.holder else "", f"{line.file}:{line.line}" if line else ""
    return f"{holder} ({place})" if holder and place else holder or place


def _stack(thread: ThreadStack, death: Death, say: Messages) -> Stack:
    key = "failed_thread" if thread.has_failed else "thread" if death.are_threads_exact else "thread_before"
    lines = (f"{f.file}:{f.line} {f.function}" + (f"    {f.source}" if f.source else "") for f in thread.frames)
    return Stack(say(f"crash.{key}", name=thread.name or hex(thread.ident)), tuple(lines))


def _leftovers(leftovers: Leftovers, folder: str, say: Messages) -> str:
    pids, names = [str(orphan.pid) for orphan in leftovers.orphans], list(leftovers.shm_files)
    size = units.size(leftovers.shm_bytes)
    return say.join(
        say("crash.orphans", pids=_some(pids, _MOST_NAMED, say)) if pids else None,
        say("crash.shm_files", size=size, names=_some(names, _MOST_FILES, say)) if names else None,
        say("crash.clean", command=shlex.join(["paddlemem", "clean", folder])),
    )


def _some(items: list[str], most: int, say: Messages) -> str:
    return say("list_gap").join([*items[:most], *[f"… ({len(items)})"] * (len(items) > most)])
