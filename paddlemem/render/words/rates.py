"""Rates, and what the headline's rate is made of."""

from collections import Counter

from paddlemem.analysis.findings import Amount, Findings, Rise, Suspect, without_bounded
from paddlemem.core.i18n import N_, Translator
from paddlemem.core.thresholds import ERROR_SHARE
from paddlemem.render.words import units
from paddlemem.render.words.names import place

_MOST_NAMED = 2
# Rates are shown with two or three digits, so a smaller part would not change the sum.
_ROUNDING_SHARE = 0.01
_OTHER = N_("{size} has other causes")
_OTHER_ROWS = N_("{size} is in the other suspects")
_BOUNDED = N_("{size} fills something that has a bound")
_PARTS = {
    "overhead": N_("{size} is allocator overhead"),
    "fragmentation": N_("{size} is fragmentation"),
    "unexplained": N_("{size} is not explained"),
    "untraced": N_("{size} is not explained"),
    "filling": _BOUNDED,
}


def rate_of(amount: Amount, say: Translator) -> str:
    if amount.bytes_per_step is None:
        return say("{size} per second", size=units.size(amount.bytes_per_s))
    if amount.is_by_request:
        return say("{size} per request", size=units.size(amount.bytes_per_step))
    return say("{size} per step", size=units.size(amount.bytes_per_step))


def headline_amount(findings: Findings, rise: Rise) -> Amount:
    """What will stop at a bound is no part of a leak."""
    if findings.verdict != "leak":
        return rise.amount
    on_device = rise.memory == "device"
    bounded = (row for row in findings.bounded if (row.memory == "device") == on_device)
    return without_bounded(rise.amount, bounded, () if on_device else findings.remainders)


def share_of_growth(findings: Findings, suspect: Suspect, say: Translator) -> str:
    share = 0 if suspect.rerun else _share(findings, suspect.amount, suspect.memory)
    return say("{share} of the growth", share=f"{share:.0%}") if share else ""


def overhead_sentence(findings: Findings, say: Translator) -> str:
    """Without it, a suspect that is the whole leak would seem to be only a part."""
    share = sum(_share(findings, each.amount, each.memory) for each in findings.remainders if each.kind == "overhead")
    sentence = N_("Another {share} is the allocator's overhead around what is kept, and goes with it.")
    return say(sentence, share=f"{share:.0%}") if findings.suspects and share >= ERROR_SHARE else ""


def _share(findings: Findings, part: Amount, memory: str) -> float:
    """Of the headline's rate."""
    rise = findings.rise
    if rise is None or (memory == "device") != (rise.memory == "device"):
        return 0
    whole = headline_amount(findings, rise)
    rates = (
        (part.bytes_per_step, whole.bytes_per_step) if whole.bytes_per_step else (part.bytes_per_s, whole.bytes_per_s)
    )
    return min(rates[0] / rates[1], 1) if rates[0] and rates[1] else 0


def parts_of_rate(findings: Findings, rise: Rise, say: Translator) -> str | None:
    """Nothing if one row has the headline's rate."""

    def rate(amount: Amount, memory: str) -> float:
        if (memory == "device") != (rise.memory == "device"):
            return 0
        return amount.bytes_per_s if rise.amount.bytes_per_step is None else amount.bytes_per_step or 0

    parts: list[str] = []
    rest: Counter[str] = Counter()
    for row in findings.suspects:
        size_bytes = round(rate(row.amount, row.memory))
        if size_bytes and len(parts) < _MOST_NAMED and row.holder and row.holder.path:
            parts.append(say("{size} is kept in {holder}", size=units.size(size_bytes), holder=row.holder.path))
        elif size_bytes and len(parts) < _MOST_NAMED and row.allocated_at:
            parts.append(say("{size} comes from {place}", size=units.size(size_bytes), place=place(row.allocated_at)))
        else:
            rest[_OTHER_ROWS if parts else _OTHER] += size_bytes
    for remainder in findings.remainders:
        rest[_PARTS.get(remainder.kind, _OTHER)] += round(rate(remainder.amount, remainder.memory))
    rest[_BOUNDED] += round(sum(rate(row.amount, row.memory) for row in findings.bounded))
    besides_bytes = rest.pop(_BOUNDED) if findings.verdict == "leak" else 0
    least_bytes = _ROUNDING_SHARE * rate(headline_amount(findings, rise), rise.memory)
    parts += [
        say(part, size=units.size(size_bytes)) for part, size_bytes in rest.most_common() if size_bytes > least_bytes
    ]
    # Any other verdict has a sentence between its rate and this one.
    whole = N_("Of that, {parts}.") if findings.verdict == "leak" else N_("Of that rate, {parts}.")
    sentences = [
        say(whole, parts=say.commas(parts)) if len(parts) > 1 else None,
        say("Besides that, {part}.", part=say(_BOUNDED, size=units.size(besides_bytes))) if besides_bytes else None,
    ]
    return say.join(*sentences) or None
