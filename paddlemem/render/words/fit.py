"""What would make a step fit, in words."""

from dataclasses import dataclass

from paddlemem.analysis.findings import Change, Fit
from paddlemem.analysis.thresholds import ADVICE_BYTES
from paddlemem.core.i18n import N_, Translator
from paddlemem.core.suites import SUITE_NAMES
from paddlemem.render.words import units
from paddlemem.render.words.names import place
from paddlemem.render.words.settings import accumulates, lines_for

_GAPS = {
    "counter": N_("The step was not traced by Paddle's tracer, so no change can be estimated."),
    "unfinished": N_("The step did not finish, so its peak is unknown. A run in which it does will give figures."),
    "higher": N_("The run also went higher than the traced step, so no change is sure to fit."),
    "no_batch": N_("What grows with the batch could not be told, so there is no figure for a smaller one."),
    "compiled": N_("A compiled program has no layers to name, so there is no figure for recomputing."),
    "other_inputs": N_(
        "A model also got an input with another first dimension. "
        "If that does not shrink with the batch, a smaller batch saves less."
    ),
    "no_recompute": N_("No layers were found whose recomputing would save much."),
    "amp": N_("AMP is left out, since Paddle does not use it on the CPU."),
}
_FITS = {True: N_("fits"), False: N_("does not fit"), None: N_("may fit")}
_CHANGES = {
    "amp_o1": N_("Use AMP at level O1. This figure has not been checked on a GPU."),
    "amp_o2": N_("Use AMP at level O2. This figure has not been checked on a GPU."),
    "recompute": N_(
        "Recompute {count} layers. If Paddle warns that the first needs no gradient, that does no harm. "
        "Before jit.save, undo it with del layer.forward."
    ),
    "no_grad": N_("Evaluate under no_grad{where}."),
    "optimizer": N_("Use {name}, which keeps less state. It trains differently, and needs its own learning rate."),
    "workers": N_("Lower the DataLoader's workers to {count}."),
}


@dataclass(frozen=True)
class ChangeRow:
    peak: str
    fits: str
    what: str
    lines: str


@dataclass(frozen=True)
class FitWording:
    title: str
    sentences: tuple[str, ...]
    rows: tuple[ChangeRow, ...]
    is_pressing: bool


def fit_wording(fit: Fit, say: Translator) -> FitWording | None:
    if not (fit.is_pressing or any(change.before_bytes >= ADVICE_BYTES for change in fit.changes)):
        return None
    memory = say("RAM") if fit.place == "cpu" else fit.place
    title = say("What would lower the peak of {memory}", memory=memory)
    size = units.size(fit.target_bytes or 0)
    if fit.target_bytes and fit.is_pressing and not fit.fits:
        title = say("What would make it fit in {size} of {memory}", size=size, memory=memory)
    sentences = [
        say("As it is, it should fit in {size}.", size=size) if fit.fits and fit.is_pressing else None,
        _no_batch_fits(fit, say) if fit.is_hopeless and not fit.is_for_failure else None,
        say("Each peak is an estimate from the traced step, for that change alone.")
        if any(change.peak_bytes for change in fit.changes)
        else None,
        say("The batch is taken to be the first dimension of the model's input.")
        if any(change.kind == "batch" for change in fit.changes)
        else None,
        say("The flags are for {suite}'s training script.", suite=SUITE_NAMES[fit.suite])
        if fit.suite in SUITE_NAMES and fit.changes
        else None,
        *(say(_GAPS[gap]) for gap in fit.gaps),
    ]
    rows = tuple(_row(change, fit, say) for change in fit.changes)
    if fit.is_for_failure and all(each.peak_bytes is None for each in fit.changes):  # the crash's next step says it all
        return None
    return FitWording(title, tuple(filter(None, sentences)), rows, fit.is_pressing)


def _no_batch_fits(fit: Fit, say: Translator) -> str:
    size = units.size(fit.fixed_bytes)
    if fit.rest_bytes > fit.fixed_bytes:
        return say(
            "No batch size will fit: before its first step the run took {rest} besides tensors, "
            "and parameters, their gradients and optimizer state take {size}.",
            rest=units.size(fit.rest_bytes),
            size=size,
        )
    return say(
        "No batch size will fit: parameters, their gradients and optimizer state alone take {size}. "
        "Use a smaller model, train fewer of its parameters, or shard them over more devices.",
        size=size,
    )


def first_remedy(fit: Fit | None, say: Translator) -> tuple[str, str]:
    """A sentence and its lines, for a run that ran out of memory in a step like the traced one."""
    if not (fit and fit.is_for_failure) or "higher" in fit.gaps:
        return "", ""
    if change := next((each for each in fit.changes if each.fits is not False), None):
        return change_sentence(change, fit, say), lines_for(change, fit)
    return _no_batch_fits(fit, say) if fit.is_hopeless else "", ""


def change_sentence(change: Change, fit: Fit, say: Translator) -> str:
    if change.kind != "batch":
        where = say(" at {line}", line=place(change.line)) if change.line else ""
        count, name = change.count or len(change.names), "".join(change.names[:1])
        twice = (
            say("BatchNorm updates its statistics twice.")
            if change.kind == "recompute" and fit.has_batch_norm
            else None
        )
        return say.join(say(_CHANGES[change.kind], count=count, name=name, where=where), twice)
    first = say(
        N_("Use a batch of {count} instead of {batch}.")
        if change.peak_bytes
        else N_("Try a batch of {count} instead of {batch}."),
        count=change.count,
        batch=fit.batch,
    )
    if accumulates(change, fit):
        how = N_("For that, replace the loop's backward pass and update with these lines; `step` counts its batches.")
        same = say("Adding up the gradients of {count} batches keeps the effective batch.", count=change.accumulation)
        return say.join(first, same, say(how) if "backward()" in lines_for(change, fit) else None)
    return say.join(first, say("Lower the learning rate with it.") if change.accumulation > 1 else None)


def _row(change: Change, fit: Fit, say: Translator) -> ChangeRow:
    peak = ""
    if change.peak_bytes:
        sizes = {"before": units.size(change.before_bytes), "after": units.size(change.peak_bytes)}
        sentence = {
            "host": N_("Estimated peak of all RAM: {before} → {after}"),
            "cpu": N_("Estimated peak of tensors: {before} → {after}"),
        }
        peak = say(sentence.get(change.place, N_("Estimated peak: {before} → {after}")), **sizes)
    has_target = fit.target_bytes and not fit.fits and (change.place != "host" or fit.place == "cpu")
    fits = say(_FITS[change.fits]) if has_target and fit.is_pressing else ""
    return ChangeRow(peak, fits, change_sentence(change, fit, say), lines_for(change, fit))
