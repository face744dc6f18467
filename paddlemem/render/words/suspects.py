"""Each part of the growth, in words."""

from dataclasses import dataclass

from paddlemem.analysis.findings import Amount, Remainder, Suspect
from paddlemem.core.i18n import N_, Translator
from paddlemem.core.leak_kinds.caches import ONEDNN
from paddlemem.core.leak_kinds.predictors import BUFFERS
from paddlemem.core.run.records import Frame, Holder, StoreSite
from paddlemem.core.thresholds import MINOR_SHARE
from paddlemem.render.words import holders as holder_words
from paddlemem.render.words import units
from paddlemem.render.words.names import memory_name, phase_name, place, process_name
from paddlemem.render.words.native import native_advice, native_line
from paddlemem.render.words.rates import rate_of

_ADVICE_BY_PHASE = {
    "forward": N_("Look for a kept output, loss or activation. Keep float(x) instead, and evaluate under no_grad."),
    "evaluation": N_("Clear what an evaluation collects before the next one, and run it under no_grad."),
    "data": N_("Look for a cache in the dataset, or a DataLoader loop that is left early."),
    "program": N_("Build the program once, outside the loop, and fetch the same variables each time."),
}
_ADVICE_UNTRACED = {
    "host": N_("This process has no probe, since it was started without paddlemem, or did not import Paddle."),
    "device": N_("Look for tensors that are kept from step to step."),
    "shm": N_("Batches from workers live here. Keep a copy of what you need, not the batch's tensors."),
}
# Each one's name, and what it means.
_REMAINDERS = {
    "overhead": (
        N_("allocator overhead"),
        N_("Padding and fragmentation around the kept blocks, freed with them."),
    ),
    "outside_heap": (
        N_("outside the heap"),
        N_("RAM rises by more than the heap: memory that is mapped directly, or thread stacks."),
    ),
    "untraced": (
        N_("not traced"),
        N_("No traced window has caught this growth."),
    ),
    "unexplained": (
        N_("not explained"),
        N_("Many small holders and lines, or the error of sizing."),
    ),
    "filling": (
        N_("reserved up front"),
        N_("Not a leak: an array that was made empty takes RAM as it is filled."),
    ),
    "jump": (
        N_("one jump"),
        N_("Memory also rose once by this much, which is no part of the rate."),
    ),
    "fragmentation": (
        N_("fragmentation"),
        N_(
            "Freed memory is stuck between blocks in use. "
            "Use fewer distinct sizes, or set MALLOC_MMAP_THRESHOLD_=65536."
        ),
    ),
}


@dataclass(frozen=True)
class SourceLine:
    label: str
    place: str
    source: str | None
    remark: str = ""  # the library's line below it, or that the line is only likely


@dataclass(frozen=True)
class Row:
    holder: str
    title: str  # where there is no holder to name
    rate: str
    details: tuple[str, ...]
    advice: str
    lines: tuple[SourceLine, ...] = ()  # the one to change first
    share: str = ""
    stack: tuple[Frame, ...] = ()
    native_stack: tuple[str, ...] = ()
    is_suspect: bool = False

    @property
    def name(self) -> str:
        return self.holder or (self.lines[0].place if self.lines else self.title)


def suspect_row(suspect: Suspect, say: Translator, share: str = "") -> Row:
    holder, rerun = suspect.holder, suspect.rerun
    rate, total, where = _figures(suspect.amount, suspect.memory, _process(suspect, say), say)
    total = say("{total}, estimated", total=total) if suspect.is_estimate else total
    when = rerun.cell if rerun else suspect.phase and phase_name(suspect.phase, say)
    contents = _contents(suspect, holder, say) if holder else ""
    is_named = bool(holder and holder.path)
    return Row(
        holder=holder.path if holder else "",
        title="" if is_named else contents or say("No variable found" if suspect.was_searched else "Variable unknown"),
        rate=say("{size} per run", size=units.size(suspect.amount.grown_bytes / rerun.count)) if rerun else rate,
        details=tuple(filter(None, [contents * is_named, total, where, when, _why_no_line(suspect, say)])),
        advice=_advice(suspect, say),
        lines=_lines(suspect, say),
        share=share,
        stack=suspect.stack or (),
        native_stack=tuple(native_line(frame, say) for frame in suspect.native_frames),
        is_suspect=not (holder and holder.bound),
    )


def _process(suspect: Suspect, say: Translator) -> str:
    if suspect.ranks:
        sentence = N_("workers of rank {ranks}") if suspect.process == "worker" else N_("rank {ranks}")
        return say(sentence, ranks=", ".join(map(str, suspect.ranks)))
    if suspect.pids:
        return say("process {pids}", pids=", ".join(map(str, suspect.pids)))
    return process_name(suspect.process, say)


def _contents(suspect: Suspect, holder: Holder, say: Translator) -> str:
    details = [holder_words.contents(holder, suspect.items, say), holder_words.scope(holder, say)]
    # Where the two agree, the row's total says it.
    if suspect.held_bytes and (1 - MINOR_SHARE) * suspect.held_bytes > suspect.amount.grown_bytes:
        details.append(say("holds {size}", size=units.size(suspect.held_bytes)))
    if suspect.items and suspect.counted_at_step and not suspect.amount.is_by_request:
        details[0] = say("{contents} at step {step}", contents=details[0], step=f"{suspect.counted_at_step:,}")
    return say.commas(details)


def _lines(suspect: Suspect, say: Translator) -> tuple[SourceLine, ...]:
    site, made = suspect.store_site, suspect.allocated_at or (suspect.stack[-1] if suspect.stack else None)
    is_one = bool(site and made and place(site.frame) == place(made))
    kept = say("Allocated and kept at" if is_one else "Kept at")
    lines = [SourceLine(kept, place(site.frame), site.frame.source, _kept_remark(site, say))] if site else []
    return (*lines, *([SourceLine(say("Allocated at"), place(made), made.source)] if made and not is_one else []))


def _why_no_line(suspect: Suspect, say: Translator) -> str:
    if suspect.holder or suspect.allocated_at or suspect.stack:
        return ""
    return say("not traced" if suspect.stack is None else "no Python frames")


def _kept_remark(store_site: StoreSite, say: Translator) -> str:
    if not store_site.is_observed:
        return say("likely, from the source")
    return say("stored by {place}", place=place(store_site.library_frame)) if store_site.library_frame else ""


def remainder_row(remainder: Remainder, say: Translator) -> Row:
    name, meaning = _REMAINDERS[remainder.kind]
    rate, *details = _figures(remainder.amount, remainder.memory, process_name(remainder.process, say), say)
    return Row("", say(name), rate, tuple(details), say(meaning))


def _figures(amount: Amount, memory: str, process: str, say: Translator) -> tuple[str, str, str]:
    where = say("{memory}, {process}", memory=memory_name(memory, say), process=process)
    rate = rate_of(amount, say) if amount.bytes_per_s else say("not growing")
    return rate, say("{size} in all", size=units.size(amount.grown_bytes)), where


def _advice(suspect: Suspect, say: Translator) -> str:
    holder = suspect.holder
    if holder is None:
        return (
            native_advice(suspect.native_frames, say) if suspect.native_frames else say(_advice_without_holder(suspect))
        )
    if not holder.bound or holder.category == BUFFERS.name:
        return holder_words.advice(holder, suspect.items, say)
    sentence = (
        N_("Not a leak: it stops at {bound} items, about {size} from now.")
        if suspect.to_come_bytes
        else N_("Not a leak: it has reached its bound of {bound} items.")
    )
    bound = say(sentence, bound=f"{holder.bound:,}", size=units.size(suspect.to_come_bytes))
    return say.join(bound, say(ONEDNN.advice) if holder.category == ONEDNN.name else None)


def _advice_without_holder(suspect: Suspect) -> str:
    if suspect.rerun:
        return N_("Run %paddlemem top to see what is held, or restart the kernel.")
    if suspect.process == "worker" and suspect.phase:
        return N_("Look for a list or cache in the dataset or its transforms.")
    if suspect.stack is None:
        return _ADVICE_UNTRACED[suspect.memory]
    if not suspect.stack:
        return N_("A compiled graph or a native thread allocates it. Look for kept outputs or changing shapes.")
    if suspect.was_searched:
        return N_(
            "No variable was found to hold it. It may be native memory, or held from C++, as a tensor's hooks are. "
            "--native adds C++ frames to its stack."
        )
    if suspect.phase in _ADVICE_BY_PHASE:
        return _ADVICE_BY_PHASE[suspect.phase]
    if suspect.allocated_at:
        return N_("Find what still refers to this line's result, and let go of it.")
    return N_("It is allocated inside a library, on a thread that runs none of your code.")
