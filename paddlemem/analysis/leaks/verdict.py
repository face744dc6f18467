"""The last stage: the table that gives the verdict on one memory, from its shapes and its account."""

import math
from dataclasses import dataclass

from paddlemem.analysis.findings import Needs, Verdict
from paddlemem.analysis.leaks.account import Account
from paddlemem.analysis.leaks.shapes import Shapes
from paddlemem.core.leak_kinds.predictors import BUFFERS
from paddlemem.core.thresholds import (
    ANY_LIMIT_AWAY_S,
    CLEAR_RATIO,
    END_SHARE,
    ERROR_SHARE,
    FIRST_PASS_S,
    LONG_GROWTH_S,
    MIN_BUSY_S,
    MIN_MODEL_CALLS,
    MINOR_SHARE,
    NEGLIGIBLE_BYTES,
    RESIDENT_NOISE_BYTES,
    SETTLING_BYTES,
    SLOW_BYTES_PER_STEP,
    SLOW_LIMIT_AWAY_S,
    START_UP_S,
)
from paddlemem.core.trend import Growth


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    reason: str  # render/words/verdict.py has a sentence for each
    needs: Needs | None = None


def verdict_of(shapes: Shapes, account: Account, free_bytes: int | None) -> Outcome:
    """`free_bytes` is the RAM that is left."""
    growth = shapes.trend.growth
    free_bytes = free_bytes if shapes.series.memory == "host" else None
    rows = _rows_for_growth(shapes, account, growth, free_bytes) if growth else _rows_for_level(shapes, account)
    return next(Outcome(verdict, reason, needs) for applies, verdict, reason, needs in rows if applies)


_Row = tuple[object, Verdict, str, Needs | None]


def _rows_for_level(shapes: Shapes, account: Account) -> list[_Row]:
    segment = shapes.segment
    unwatched_s = LONG_GROWTH_S * (1 - ERROR_SHARE) - (segment.xs[-1] - segment.xs[0])
    return [
        (segment.is_watched and unwatched_s > 0, "inconclusive", "short_watch", Needs(seconds=unwatched_s)),
        (shapes.pool and shapes.pool.growth, "stable", "caching", None),
        (account.bounded, "stable", "full", None),
        (True, "stable", (shapes.heap or shapes.trend).shape, None),
    ]


def _rows_for_growth(shapes: Shapes, account: Account, growth: Growth, free_bytes: int | None) -> list[_Row]:
    """The first row that applies gives the verdict."""
    series, segment, shape, lasted_s = shapes.series, shapes.segment, shapes.trend.shape, shapes.busy_s(growth)
    unsure: Verdict = "inconclusive" if segment.is_over else "growing"
    is_first_pass, first_pass = lasted_s < FIRST_PASS_S, Needs(seconds=FIRST_PASS_S - lasted_s)

    held_bytes = sum(row.amount.grown_bytes for row in account.suspects if row.holder)
    bare_bytes = sum(row.amount.grown_bytes for row in account.suspects) - held_bytes
    emptied_bytes = sum(row.amount.grown_bytes for row in account.suspects if row.holder and row.holder.is_emptied)
    bounded_bytes = sum(row.amount.grown_bytes for row in account.bounded if row.amount.bytes_per_s)
    filling_bytes, fragmented_bytes = account.remainder_bytes("filling"), account.remainder_bytes("fragmentation")
    ending_bytes = bounded_bytes + filling_bytes + emptied_bytes
    unknown_bytes = bare_bytes + account.remainder_bytes("outside_heap", "untraced", "unexplained")
    # Most of the growth is in something that will stop, and none that matters is in a holder that will not.
    will_end = MINOR_SHARE * (ending_bytes + unknown_bytes) > unknown_bytes and (
        held_bytes - emptied_bytes < NEGLIGIBLE_BYTES
    )
    is_beside = bare_bytes + account.remainder_bytes("outside_heap") >= CLEAR_RATIO * NEGLIGIBLE_BYTES
    will_stop = will_end and not is_beside and emptied_bytes < NEGLIGIBLE_BYTES
    bounded_kinds = {row.holder.category for row in account.bounded if row.holder}
    until_bound = _needs(shapes, account.to_come_bytes / growth.rate + MINOR_SHARE * growth.length)
    is_fragmenting = fragmented_bytes and shapes.is_heap_level and held_bytes < NEGLIGIBLE_BYTES
    # A larger heap takes more fragmentation to settle. That is only waited for where it cannot matter.
    heap_bytes = shapes.heap.floor.levels[-1] if shapes.heap and is_first_pass else 0
    settling_bytes = max(SETTLING_BYTES, min(heap_bytes, ERROR_SHARE * (free_bytes or 0)))
    is_settling = is_fragmenting and (fragmented_bytes < settling_bytes or shape == "paused")
    # The collector frees more at a time than all that has grown, and its older generations have yet to have their turn.
    freed_bytes = max((cycle.height for cycle in (shapes.heap or shapes.trend).floor.cycles), default=0)
    is_garbage = growth.grown_bytes < min(freed_bytes, account.garbage_bytes) and not any(
        row.holder and row.holder.category != "cycle" for row in account.suspects
    )
    is_steady = shape == "rising" or account.steady_bytes >= NEGLIGIBLE_BYTES
    is_small_noise = shape == "noisy" and growth.grown_bytes < CLEAR_RATIO * RESIDENT_NOISE_BYTES
    until_lasting = _until_lasting(shapes, growth, account)

    return [
        (not series.has_probe and lasted_s < START_UP_S, "inconclusive", "unprobed", Needs(seconds=START_UP_S)),
        (_is_slow(shapes, growth, free_bytes), "stable", "slow_growth", None),
        (series.memory == "device" and not series.is_exact and is_first_pass, unsure, "pool", first_pass),
        (is_settling, "stable", "full" if account.bounded else "fragmentation", None),
        (is_garbage and not shapes.is_heap_level, "stable", "garbage", None),
        (will_stop and account.to_come_bytes > (free_bytes or math.inf), unsure, "bound_too_large", None),
        (will_stop and bounded_kinds == {BUFFERS.name}, "stable", "buffers", None),
        (will_stop, "stable", "bounded" if bounded_bytes >= filling_bytes else "filling", None),
        (will_end and is_beside and is_first_pass, unsure, "beside_bound", until_bound),
        (will_end and is_first_pass, unsure, "emptied", _needs(shapes, growth.length)),
        (is_steady and until_lasting is None, "leak", "leak", None),
        (is_small_noise and not is_steady, "stable", "wandering", None),
        (not segment.is_over and shape != "released", "growing", "growing", None),
        (is_steady, "inconclusive", "watched_briefly" if segment.is_watched else "late", until_lasting),
        (True, "inconclusive", shape, _needs(shapes, shapes.trend.needs)),
    ]


def _is_slow(shapes: Shapes, growth: Growth, free_bytes: int | None) -> bool:
    amount, is_small = shapes.steady_amount(growth), shapes.segment.by_step and growth.rate < SLOW_BYTES_PER_STEP
    return amount.bytes_per_s * (SLOW_LIMIT_AWAY_S if is_small else ANY_LIMIT_AWAY_S) < (free_bytes or 0)


def _is_past_warm_up(shapes: Shapes, growth: Growth, account: Account) -> bool:
    """It began after the loop's caches had filled, and most of it is appended to lists that nothing bounds or empties.

    A dict or a set may be a new cache. A list may collect the results of a last epoch, or those of a last evaluation by
    a Predictor or an Executor. Once the run is over, there is no hurry.
    """
    segment, last = shapes.segment, shapes.segment.readings[-1]
    is_loop = segment.by_step and last.step_source in ("update", "request") and not (last.epochs or segment.is_over)
    appended_bytes = sum(
        row.amount.grown_bytes
        for row in account.suspects
        if row.holder and row.holder.container == "list" and not row.holder.is_emptied
        if row.store_site and row.store_site.is_observed
    )
    is_late = segment.busy_s(segment.xs[0], growth.start) >= LONG_GROWTH_S
    return is_loop and is_late and appended_bytes >= (1 - MINOR_SHARE) * growth.grown_bytes


def _until_lasting(shapes: Shapes, growth: Growth, account: Account) -> Needs | None:
    """How much longer the growth must last to be no warm-up. None if it has."""
    segment, lasted_s = shapes.segment, shapes.busy_s(growth)
    first, last = segment.reading_at(growth.start), segment.reading_at(growth.end)
    spans_an_epoch = last.epochs - first.epochs > 1
    is_endless_loop = not last.epochs and (segment.by_step or last.model_calls >= MIN_MODEL_CALLS)
    enough_s = START_UP_S if spans_an_epoch else LONG_GROWTH_S if is_endless_loop or segment.is_over else FIRST_PASS_S
    if segment.is_watched:  # it began long before, so the part that is left out as warm-up was none
        enough_s = LONG_GROWTH_S * (1 - END_SHARE)
    if _is_past_warm_up(shapes, growth, account):
        enough_s = START_UP_S
    missing = (enough_s - lasted_s) * growth.length / lasted_s
    if segment.is_over and not segment.is_watched:
        xs = shapes.trend.floor.xs
        if segment.follows_the_steps:  # as long as all that came before it
            missing = min(missing, max(first.busy_s, MIN_BUSY_S) - lasted_s)
        else:
            missing = min(missing, (MINOR_SHARE * (xs[-1] - xs[0]) - growth.length) / (1 - MINOR_SHARE))
    return _needs(shapes, missing) if missing > 0 else None


def _needs(shapes: Shapes, length: float) -> Needs:
    """`length` is along the segment's axis."""
    segment = shapes.segment
    if not segment.by_step:
        return Needs(seconds=length)
    first, last = segment.readings[0], segment.readings[-1]
    share, epochs = length / (last.steps - first.steps), last.epochs - first.epochs
    more_epochs = math.ceil(share * (epochs + 1)) if epochs and share * (epochs + 1) >= 1 else None
    return Needs(share * (last.busy_s - first.busy_s), math.ceil(length), more_epochs)
