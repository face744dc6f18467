"""The sentences that give the verdict and the forecast."""

import math

from paddlemem.analysis import thresholds
from paddlemem.analysis.findings import Amount, Findings, Forecast, Needs
from paddlemem.core.i18n import N_, Translator
from paddlemem.core.thresholds import MIN_BUSY_S, MIN_STEPS, NEGLIGIBLE_BYTES, SLOW_BYTES_PER_STEP
from paddlemem.render.words import units
from paddlemem.render.words.names import memory_name
from paddlemem.render.words.rates import headline_amount, parts_of_rate, rate_of

# By the reason that the analysis gives.
_VERDICTS = {
    "leak": N_("Leaking {rate} in {memory}{during}."),
    "growing": N_("Growing by {rate} in {memory}{during}. It is too early to call this a leak."),
    "too_short": N_(
        "Too little ran to judge. Run a loop of at least {steps} training steps, or {seconds} seconds of other work."
    ),
    "few_steps": N_("Only {extent} ran, too few to tell a leak from warm-up. Run for {more}."),
    "stepwise": N_(
        "Use of {memory} rose by {grown} in a few jumps{during}, too few to show whether more will come. "
        "Run for {more}."
    ),
    "slowing": N_(
        "Use of {memory} rose by {grown}{during}, but ever more slowly, like a cache that is filling. "
        "Run for {more} to see whether it levels off."
    ),
    "paused": N_(
        "Use of {memory} rose steadily by {grown}{during}, and then stopped. "
        "Run for {more} to see whether it stays level."
    ),
    "noisy": N_("Use of {memory} rose by {grown}{during}, but varies so much that this may be chance. Run for {more}."),
    "late": N_("Use of {memory} ended up rising by {rate}{during}, but too briefly to judge. Run that for {more}."),
    "released": N_(
        "Use of {memory} rose steadily by {grown}{during}. Memory was then freed once, which does not show a cycle. "
        "Run for {more}."
    ),
    "unprobed": N_("A program with no probe grew, too briefly to tell from its start-up. Run it for {more}."),
    "watched_briefly": N_("Use of {memory} was rising by {rate}, but too briefly to judge. Watch it for {more}."),
    "short_watch": N_("No growth showed in {extent}, but a slow leak would not have. Watch it for {more}."),
    "idle": N_("The process was idle for too much of {extent} to show a leak. Record it while it is serving requests."),
    "model_unused": N_(
        "None of {extent} was seen to run the model, so they may be health checks. Record it while it does real work."
    ),
    "pool": N_(
        "Growing by {rate} in {memory}. By the driver's figure, that may be only Paddle's pool filling. "
        "Let it run for {more}."
    ),
    "device_unknown": N_(
        "RAM does not leak, but device memory could not be judged. Run it on Paddle 3, whose counters lose nothing."
    ),
    "emptied": N_(
        "Growing by {rate} in {memory}{during}. Your code empties the holder at times, but has not yet. "
        "Run until it does, for {more} or longer."
    ),
    "beside_bound": N_(
        "Growing by {rate} in {memory}{during}. Most of that has a bound, but some has no known holder. "
        "Run until after the bound is reached, for {more}."
    ),
    "bound_too_large": N_("Growing by {rate} in {memory}{during}, towards a bound that will not fit. Lower the bound."),
    "rerun": N_("{cell} leaves {size} more in {memory} each time it is run."),
    "rerun_unsure": N_(
        "{cell} has left {size} more in {memory} each time it was run, which may yet be given back. "
        "Run it {runs} more times."
    ),
}
_WHY_STABLE = {
    "flat": N_("Memory stays level."),
    "warm_up": N_("Memory rose during warm-up, then stayed level."),
    "jump": N_("Memory jumped once, then stayed level."),
    "plateau": N_("Memory rose and then levelled off, like a cache with a bound."),
    "cyclic": N_("Memory rises and is given back again."),
    "after_steps": N_("Memory did not grow with the steps, but rose once after the last of them."),
    "slow_growth": N_("Memory grows, but too slowly to reach the limit within two days."),
    "fragmentation": N_("Memory in use stays level. Only fragmentation grew, which usually settles."),
    "garbage": N_("Memory rises with objects that refer to each other, until the garbage collector frees them."),
    "filling": N_("Memory that was reserved up front is being filled."),
    "bounded": N_("Memory is rising while {holder} fills, and will stop at its bound."),
    "buffers": N_("Memory rose with the Predictor's buffers, which fit its largest input so far."),
    "full": N_("Memory rose until {holder} reached its bound, then stayed level."),
    "untouched": N_("Address space grows, but is never written to, so it takes no RAM."),
    "wandering": N_("Memory varies, and rose no further than it does by chance."),
    "caching": N_(
        "Allocated device memory stays level. "
        "Only Paddle's reserved pool grew, which is allocator caching or fragmentation."
    ),
}
_DURING = {
    "data": N_(", during data loading"),
    "forward": N_(", during the forward pass"),
    "backward": N_(", during the backward pass"),
    "optimizer": N_(", during the optimizer step"),
    "program": N_(", during static program runs"),
    "evaluation": N_(", during evaluation"),
    "checkpoint": N_(", during checkpoints"),
    "training": N_(", during training steps"),
}


def headline(findings: Findings, say: Translator, with_parts: bool = True) -> str:
    """What the rate is made of is left out where the suspects follow."""
    steps, rise = findings.steps, findings.rise
    extent = units.duration(findings.duration_s, say)
    if steps and findings.is_by_request:
        extent = say("1 request") if steps == 1 else say("{count} requests", count=f"{steps:,}")
    elif steps:
        extent = say("1 step") if steps == 1 else say("{steps} steps", steps=f"{steps:,}")
    if findings.verdict == "stable":
        no_leak = say(
            N_("No leak in {extent}.") if findings.ending else N_("No leak so far, after {extent}."), extent=extent
        )
        full = [row.holder.path for row in findings.bounded if row.holder]
        return say.join(no_leak, say(_WHY_STABLE[findings.reason], holder=say.commas(full)), _unseen(findings, say))
    sentence, needs = _VERDICTS[findings.reason], findings.needs or Needs()
    more = _more(needs, findings, say)
    # Asking for a longer run makes no sense.
    if findings.verdict == "inconclusive" and findings.has_failed and not findings.suspects:
        return say("The run ended before a leak could be judged.")
    if rise is None:
        return say(sentence, extent=extent, more=more, steps=MIN_STEPS, seconds=f"{MIN_BUSY_S:g}")
    during, memory = say(_DURING.get(rise.phase or "", "")), memory_name(rise.memory, say)
    if findings.suspects and (rerun := findings.suspects[0].rerun):
        left_bytes = sum(each.amount.grown_bytes for each in findings.suspects if each.rerun == rerun)
        return say(sentence, cell=rerun.cell, size=units.size(left_bytes / rerun.count), memory=memory, runs=needs.runs)
    rate, grown = rate_of(headline_amount(findings, rise), say), units.size(rise.amount.grown_bytes)
    verdict = say(sentence, rate=rate, grown=grown, memory=memory, during=during, more=more, extent=extent)
    parts = parts_of_rate(findings, rise, say) if with_parts and "{rate}" in sentence else None
    return say.join(verdict, parts, _forecast(findings, say))


def too_early(findings: Findings, say: Translator) -> str:
    """For a run that is still going."""
    if findings.reason in ("idle", "model_unused"):
        return say("The process is idle. A leak can show only while it is serving requests.")
    more = _more(findings.needs, findings, say) if findings.needs and findings.reason != "too_short" else None
    return say.join(say("Too little has run yet to judge."), more and say("That takes {more}.", more=more))


def _unseen(findings: Findings, say: Translator) -> str | None:
    """A service runs for far longer than it is attached to, so a small rate matters."""
    if not findings.is_attached:
        return None
    per_step = NEGLIGIBLE_BYTES / findings.steps if findings.steps else None
    least = Amount(0, NEGLIGIBLE_BYTES / findings.duration_s, per_step, findings.is_by_request)
    if per_step and per_step < SLOW_BYTES_PER_STEP:
        return None
    return say(
        "Outside your variables, under {rate} would not have shown; attach for longer to see that.",
        rate=rate_of(least, say),
    )


def _more(needs: Needs, findings: Findings, say: Translator) -> str:
    if needs.epochs:
        return say("1 more epoch") if needs.epochs == 1 else say("{epochs} more epochs", epochs=f"{needs.epochs:,}")
    if needs.steps == 1:
        return say(N_("1 more request") if findings.is_by_request else N_("1 more step"))
    if needs.steps:
        unit = 10 ** max(len(str(needs.steps)) - 2, 0)
        more = N_("about {steps} more requests") if findings.is_by_request else N_("about {steps} more steps")
        return say(more, steps=f"{math.ceil(needs.steps / unit) * unit:,}")
    return say("about another {time}", time=units.duration(math.ceil(needs.seconds or 1), say))


def forecast_of(findings: Findings) -> Forecast | None:
    is_moot = findings.has_run_out or (findings.verdict == "inconclusive" and findings.reason != "bound_too_large")
    return findings.rise.forecast if findings.rise and not is_moot else None


def is_limit_near(findings: Findings) -> bool:
    forecast = findings.rise.forecast if findings.rise and not (findings.ending or findings.is_guarded) else None
    is_sure = findings.verdict == "leak" or (forecast is not None and forecast.latest_s < findings.duration_s)
    return forecast is not None and is_sure and forecast.earliest_s < thresholds.LIMIT_WARNING_S


def _forecast(findings: Findings, say: Translator) -> str | None:
    forecast = forecast_of(findings)
    limit_bytes = (findings.rise and findings.rise.capacity_bytes) or findings.limit_bytes
    if forecast is None or limit_bytes is None:
        return None
    limit = units.size(limit_bytes)
    if forecast.latest_s <= 0:
        return say("The {limit} limit has been reached.", limit=limit)
    near = ""
    if forecast.earliest_step is not None and forecast.latest_step is not None:
        near = say(", around step {steps}", steps=units.step_range(forecast.earliest_step, forecast.latest_step, say))
    when = units.duration_range(forecast.earliest_s, forecast.latest_s, say)
    sentence = (
        N_("At this rate the {limit} limit would be reached after another {time}{near}.")
        if findings.ending
        else N_("At this rate the {limit} limit is reached in {time}{near}.")
    )
    return say(sentence, limit=limit, time=when, near=near)
