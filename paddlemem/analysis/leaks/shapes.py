"""The second stage: the shape of each series of a memory, and the one whose growth is the memory's."""

import bisect
from dataclasses import dataclass, replace

from paddlemem.analysis.findings import Amount
from paddlemem.analysis.leaks.segments import Segment, Series
from paddlemem.analysis.leaks.series import MemorySeries
from paddlemem.core.floor import interpolate
from paddlemem.core.thresholds import (
    CLEAR_RATIO,
    MIN_POINTS,
    MINOR_SHARE,
    NEGLIGIBLE_BYTES,
    PAUSE_SHARE,
    RESIDENT_NOISE_BYTES,
    SETTLING_BYTES,
    TRACING_SLOWDOWN,
    WARM_UP_SHARE,
)
from paddlemem.core.trend import Growth, Trend, fit


@dataclass(frozen=True)
class Shapes:
    series: MemorySeries
    trend: Trend  # of the memory
    heap: Trend | None = None  # without growth that was never touched
    pool: Trend | None = None

    @property
    def segment(self) -> Segment:
        return self.series.segment

    @property
    def cycle_length(self) -> float:
        return max(trend.floor.cycle_length for trend in (self.trend, self.heap) if trend)

    @property
    def is_heap_level(self) -> bool:
        """So whatever grows is not a block in use on the heap."""
        return self.heap is not None and self.heap.growth is None

    def above_floor(self, x: float) -> float:
        """What is in use at `x` and will be given back."""
        values, trend = (
            (self.series.heap, self.heap) if self.series.heap and self.heap else (self.series.used, self.trend)
        )
        index = max(bisect.bisect_right(values.xs, x) - 1, 0)
        return max(values.ys[index] - trend.floor.at(values.xs[index]), 0)

    def busy_s(self, growth: Growth) -> float:
        """How long the growth lasted."""
        return self.segment.busy_s(growth.start, growth.end)

    def steady_amount(self, growth: Growth) -> Amount:
        """Without what came at once."""
        per_s = growth.rate * growth.length / self.busy_s(growth)
        per_step = growth.rate * self.segment.share_of_steps if self.segment.by_step else None
        return Amount(round(growth.grown_bytes - growth.jump_bytes), per_s, per_step, self.segment.is_by_request)


def shapes_of(series: MemorySeries) -> Shapes:
    whole = _shapes(series)
    # Running a cell again frees what it leaked before, which is the user's doing and no cycle of the code's.
    was_freed = (whole.heap or whole.trend).shape in ("cyclic", "released")
    cells = map(_shapes, reversed(series.cells if was_freed else ()))
    return next((cell for cell in cells if cell.trend.shape == "rising"), whole)


def rise_during(series: Series | None, growth: Growth) -> float:
    return fit(series.xs, series.ys).floor.rise(growth.start, growth.end) if series else 0.0


def _shapes(series: MemorySeries) -> Shapes:
    """Resident memory is what kills a run. The heap says sooner, and with less noise, whether it is being kept."""
    if series.heap is None:
        is_own = series.is_exact or (series.has_probe and series.process != "worker")
        trend = _fit_traced(series.used, series) if is_own else _fit_resident_alone(series.used)
        return Shapes(series, trend, pool=fit(series.pool.xs, series.pool.ys) if series.pool else None)
    heap = _fit_traced(series.heap, series)
    if heap.growth and _is_untouched(series, heap.growth):
        heap = Trend("untouched", heap.floor)
    if heap.growth is None:
        alone = _fit_resident_alone(series.used)
        if alone.growth and _ended_with_the_heap(series, alone, alone.growth, heap):
            return Shapes(series, Trend("plateau", alone.floor), heap)
        # After a release the heap shows that it did come back; only the allocator held on to pages.
        return Shapes(series, heap if alone.shape == "released" else alone, heap)
    resident = _fit_traced(series.used, series)
    # Where malloc keeps the pages of a cycle, resident memory follows its peaks and not its floor.
    hides_a_cycle = heap.floor.period > max(CLEAR_RATIO * resident.floor.cycle_length, heap.growth.length / MIN_POINTS)
    is_alike = resident.shape == heap.shape and not (hides_a_cycle or _refills(series, resident.growth, heap.growth))
    return Shapes(series, resident if is_alike else heap, heap)


def _refills(series: MemorySeries, resident: Growth | None, heap: Growth) -> bool:
    """Resident memory rose later or less than the heap, because that was taking freed pages again."""
    if resident is None or resident.length < (1 - MINOR_SHARE) * heap.length:
        return True
    free = series.free_heap
    taken_bytes = interpolate(free.xs, free.ys, heap.start) - interpolate(free.xs, free.ys, heap.end) if free else 0
    return 0 < (heap.rate - resident.rate) * heap.length < CLEAR_RATIO * max(taken_bytes, NEGLIGIBLE_BYTES)


def _ended_with_the_heap(series: MemorySeries, resident: Trend, growth: Growth, heap: Trend) -> bool:
    """The heap rose and stopped. At the rate that resident memory has had since, it would not have counted."""
    if (heap_bytes := heap.floor.rise(growth.start, growth.end)) < MINOR_SHARE * growth.grown_bytes:
        return False
    since = replace(growth, start=heap.floor.gains(growth.start, PAUSE_SHARE * heap_bytes)[-1])
    risen_bytes = resident.floor.rise(since.start, since.end)
    outside_bytes = risen_bytes - heap.floor.rise(since.start, since.end) - rise_during(series.free_heap, since)
    # The heap's last rise may have taken more pages than it holds.
    later_bytes = resident.floor.rise(since.start + WARM_UP_SHARE * since.length, since.end)
    return later_bytes < RESIDENT_NOISE_BYTES and outside_bytes * growth.length <= RESIDENT_NOISE_BYTES * since.length


def _is_untouched(series: MemorySeries, growth: Growth) -> bool:
    """`np.zeros` takes address space, and no RAM until it is written."""
    risen_bytes = growth.rate * growth.length
    resident_bytes = rise_during(series.used, growth)
    untouched_bytes = rise_during(series.address_space, growth) - resident_bytes
    return resident_bytes < MINOR_SHARE * risen_bytes and risen_bytes - untouched_bytes < NEGLIGIBLE_BYTES


def _fit_traced(values: Series, series: MemorySeries) -> Trend:
    """Along time, a loop that tracing has slowed looks like a cache that is filling."""
    fitted, segment = fit(values.xs, values.ys), series.segment
    end_s = segment.reading_at(values.xs[-1]).at_s
    ends_traced = any(window.start_s < end_s < window.end_s + 1 for window in series.windows or ())
    if fitted.shape != "slowing" or fitted.growth is None or segment.by_step or not ends_traced:
        return fitted
    is_from_tracing = fitted.growth.rate_low * TRACING_SLOWDOWN >= fitted.growth.rate
    return replace(fitted, shape="rising") if is_from_tracing else fitted


def _fit_resident_alone(values: Series) -> Trend:
    fitted = fit(values.xs, values.ys, RESIDENT_NOISE_BYTES)
    is_settling = fitted.growth and fitted.shape != "rising" and fitted.growth.grown_bytes < SETTLING_BYTES
    return Trend("plateau", fitted.floor) if is_settling else fitted
