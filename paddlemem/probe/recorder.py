"""Turns steps, phases and readings between steps into records, fewer of them as the run gets longer."""

import dataclasses
from collections.abc import Callable

from paddlemem.core.budget import HighWaterMark, record_gap_s
from paddlemem.core.error_boundary import ErrorBoundary
from paddlemem.core.run.folder import Journal
from paddlemem.core.run.records import CellEnded, Phase, PhaseSpan, Reading
from paddlemem.probe import counters
from paddlemem.probe.allocations.schedule import START, Progress
from paddlemem.probe.busy_time import BusyClock
from paddlemem.probe.drift import ResidentDrift
from paddlemem.probe.paddle.activity import Activity
from paddlemem.probe.paddle.allocator import Allocator

# A reading covers at most this share of the steps or the busy time so far, and at most a second, or later five.
RESOLUTION = 1 / 250
_FIRST_GAP_S, _LAST_GAP_S = 1.0, 5.0
# Loops that evaluate or save on every step would otherwise write a record each time.
_FREE_SPANS = 200
_NEWEST_STEP_WEIGHT = 0.3


def longest_gap_s(age_s: float) -> float:
    return record_gap_s(age_s, _FIRST_GAP_S, _LAST_GAP_S)


class Recorder:
    def __init__(
        self, journal: Journal, activity: Activity, clock: BusyClock, note: Callable[[str, str], None]
    ) -> None:
        self.allocator: Allocator | None = None
        self.own_heap_bytes: Callable[[], int] = int
        self.origin = START  # where the current cell or training began
        self.usual_step_s = 0.0
        self.device_bytes = 0
        self._measured: tuple[float, int] | None = None
        self._journal, self._activity, self._clock = journal, activity, clock
        # Each has its own rate limit, so that a reading between steps does not take the next step's.
        self._heap_at_steps, self._heap_between = (counters.HeapCounter(activity.now_s) for _ in range(2))
        self.free_heap_bytes = 0  # at the last heap reading; a leak can refill these without raising resident memory
        self.drift = ResidentDrift()
        self._heap_boundary, self._allocator_boundary = ErrorBoundary("heap", note), ErrorBoundary("counters", note)
        self._lowest_bytes: int | None = None
        self._written: Reading | None = None
        self._step_is_due = False
        self._high_water_mark = HighWaterMark(1.005)
        self._spans: dict[Phase, tuple[int, float]] = {}

    def step_measured(self, now_s: float, resident_bytes: int | None, highest_bytes: int) -> Reading | None:
        activity, written = self._activity, self._written
        (then_s, steps), self._measured = self._measured or (now_s, 0), (now_s, activity.steps)
        step_s = (now_s - then_s) / max(activity.steps - steps, 1)
        self.usual_step_s += _NEWEST_STEP_WEIGHT * (step_s - self.usual_step_s)
        if resident_bytes is not None:
            self._lowest_bytes = min(self._lowest_bytes or resident_bytes, resident_bytes)
        if written and written.step_source == activity.step_source and not self._step_is_due:
            since_s, level_bytes = now_s - written.at_s, (self._lowest_bytes or 0) + highest_bytes
            is_new_high = since_s >= _FIRST_GAP_S and self._high_water_mark.is_beaten_by(level_bytes)
            is_recent = (
                since_s < longest_gap_s(now_s) and activity.steps - written.steps < RESOLUTION * self._age().steps
            )
            if is_recent and not is_new_high:
                return None
        self._written = self._write(now_s, True, self._lowest_bytes)
        self._lowest_bytes, self._step_is_due = None, False
        return self._written

    def span_ended(self, span: PhaseSpan) -> None:
        count, last_end_s = self._spans.get(span.phase, (0, 0.0))
        if count < _FREE_SPANS or span.end_s - last_end_s >= longest_gap_s(span.end_s):
            self._spans[span.phase] = (count + 1, span.end_s)
            self._journal.add(span)
            # The next step's level, taken alone, shows what the span left behind.
            self._lowest_bytes, self._step_is_due = None, True

    def take_reading(self, with_heap: bool = True) -> Reading:
        """Between steps."""
        return self._write(self._activity.now_s(), False, counters.resident_bytes(), with_heap)

    def track_spikes(self) -> None:
        if self.allocator:
            self._allocator_boundary.run(self.allocator.track_spikes)

    def take_highest_bytes(self) -> int:
        return (self._allocator_boundary.run(self.allocator.take_highest_bytes) if self.allocator else None) or 0

    def cell_ended(self) -> None:
        """Freed pages often stay resident, so the heap says better what a cell left. This one is not rate-limited."""
        in_use = self._read_heap(counters.HeapCounter(), 0.0) or counters.resident_bytes()
        devices = self._allocator_boundary.run(self.allocator.devices) if self.allocator else None
        places = {f":{device.index}": device.allocated_bytes for device in devices or ()}
        self._journal.add(CellEnded(self._activity.now_s(), {"host": in_use, **places} if in_use else places))

    def write_totals(self) -> None:
        for total in self._activity.totals():
            self._journal.add(total)

    def write_pending_steps(self) -> None:
        """The other counters are left out: by now the loop may have returned and freed everything."""
        written, activity = self._written, self._activity
        if written and activity.last_step_s is not None and activity.steps > written.steps:
            self._written = dataclasses.replace(
                written,
                at_s=activity.last_step_s,
                busy_s=min(self._clock.busy_s, written.busy_s + activity.last_step_s - written.at_s),
                steps=activity.steps,
                epochs=activity.epochs,
                resident_bytes=self._lowest_bytes,
                heap_bytes=None,
                heap_free_bytes=None,
                address_space_bytes=None,
                tensor_bytes=None,
                devices=(),
            )
            self._lowest_bytes = None
            self._journal.add(self._written)

    def _age(self) -> Progress:
        return Progress(self._clock.busy_s, self._activity.steps).since(self.origin)

    def _read_heap(self, counter: counters.HeapCounter, busy_s: float) -> int | None:
        own_bytes = self.own_heap_bytes()
        heap_bytes = self._heap_boundary.run(counter.read, busy_s)
        return heap_bytes - own_bytes if heap_bytes and own_bytes == self.own_heap_bytes() else None

    def _write(self, at_s: float, at_step: bool, resident_bytes: int | None, with_heap: bool = True) -> Reading:
        activity, allocator = self._activity, self.allocator
        heap = self._heap_at_steps if at_step else self._heap_between
        resident = counters.Resident()
        if heap_bytes := self._read_heap(heap, self._age().busy_s) if with_heap else None:
            self.free_heap_bytes, resident = heap.free_bytes or 0, counters.resident()
            if resident.anonymous_bytes:
                self.drift.add(resident.anonymous_bytes - heap_bytes - self.free_heap_bytes)
        reading = Reading(
            at_s=at_s,
            busy_s=self._clock.busy_s,
            at_step=at_step,
            steps=activity.steps,
            step_source=activity.step_source,
            epochs=activity.epochs,
            model_calls=self._clock.model_calls,
            breaks=self._clock.breaks,
            resident_bytes=resident_bytes,
            heap_bytes=heap_bytes,
            heap_free_bytes=self.free_heap_bytes if heap_bytes else None,
            address_space_bytes=resident.address_space_bytes,
            tensor_bytes=self._allocator_boundary.run(allocator.tensor_bytes) if allocator else None,
            devices=(self._allocator_boundary.run(allocator.devices) if allocator else None) or (),
        )
        self.device_bytes = sum(device.allocated_bytes for device in reading.devices)
        self._journal.add(reading)
        if use := activity.predictors.news(at_s):
            self._journal.add(use)
        return reading
