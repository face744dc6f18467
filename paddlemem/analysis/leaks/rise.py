"""The growth that the headline is about, and when it reaches the limit."""

import functools
import operator
from collections.abc import Iterable, Sequence

from paddlemem.analysis.devices.usage import Device
from paddlemem.analysis.findings import Amount, Forecast, Rise, Suspect, without_bounded
from paddlemem.analysis.leaks.phase import phase_of
from paddlemem.analysis.leaks.pipeline import Judgement
from paddlemem.analysis.leaks.shapes import Shapes
from paddlemem.core.run.reader import Run
from paddlemem.core.run.records import HeapWindow, MachineSample
from paddlemem.core.thresholds import ERROR_SHARE, TRACING_SLOWDOWN
from paddlemem.core.trend import Growth


def rise_of(run: Run, judgements: Sequence[Judgement], devices: Sequence[Device]) -> Rise | None:
    growing = [(judgement, judgement.growth) for judgement in judgements if judgement.growth]
    if not growing:
        return None
    # The worst growth leads, and then a device's, whose memory is the scarcer.
    leading, growth = min(growing, key=lambda pair: (pair[0].severity, not _is_device(pair[0]), -pair[1].grown_bytes))
    shapes, on_device = leading.shapes, _is_device(leading)
    alike = [judgement for judgement, _ in growing if _is_device(judgement) == on_device]
    first, last = shapes.segment.reading_at(growth.start), shapes.segment.readings[-1]
    capacity_bytes, free_bytes = None, _free_bytes(run.samples, first.at_s, last.at_s)
    if on_device:
        capacity_bytes, free_bytes = _device_capacity(shapes, growth, devices)
    forecast, is_steady = None, shapes.trend.shape == "rising" or leading.outcome.verdict == "leak"
    if shapes.series.memory != "shm" and is_steady and free_bytes is not None:
        # Each device has its own limit, so only its own growth counts against it.
        counted = [leading] if on_device else alike
        rate = _sum(each.account.total for each in counted)
        if leading.outcome.verdict == "leak" and free_bytes > (
            to_come := sum(e.account.to_come_bytes for e in counted)
        ):
            rate, free_bytes = _sum(map(_leaking, counted)), free_bytes - to_come
        forecast = _forecast(rate, growth, free_bytes, last.steps, _traced_share(shapes, growth, run.windows))
    top = next(iter(leading.account.suspects), None)
    return Rise(
        shapes.series.memory,
        _sum(each.account.total for each in alike),
        top.phase if top else phase_of(shapes, growth),
        forecast,
        capacity_bytes,
        first.steps,
    )


def rise_of_reruns(reruns: Sequence[Suspect]) -> Rise:
    memory = reruns[0].memory
    return Rise(memory, _sum(suspect.amount for suspect in reruns if suspect.memory == memory), None, None)


def _is_device(judgement: Judgement) -> bool:
    return judgement.shapes.series.memory == "device"


def _sum(amounts: Iterable[Amount]) -> Amount:
    return functools.reduce(operator.add, amounts)


def _leaking(judgement: Judgement) -> Amount:
    account = judgement.account
    return without_bounded(account.total, account.bounded, account.remainders)


def _forecast(amount: Amount, growth: Growth, free_bytes: int, steps: int, traced: float) -> Forecast:
    """The range comes from how much the rate has varied within the growth."""
    fastest = max(growth.rate_high / growth.rate, 1 + ERROR_SHARE)
    slowest = min(growth.rate_low / growth.rate, 1 - ERROR_SHARE)
    left_s = free_bytes / amount.bytes_per_s
    # The share `traced` of the time ran slowly under memray, and what is to come mostly will not.
    earliest_s = left_s / fastest * (1 - traced + traced / TRACING_SLOWDOWN)
    if not amount.bytes_per_step or amount.is_by_request:  # nobody knows a request by its number
        return Forecast(earliest_s, left_s / slowest, None, None)
    left = free_bytes / amount.bytes_per_step
    return Forecast(earliest_s, left_s / slowest, steps + int(left / fastest), steps + int(left / slowest))


def _traced_share(shapes: Shapes, growth: Growth, windows: Sequence[HeapWindow]) -> float:
    """How much of the growth's time fell in windows."""
    start_s, end_s = (shapes.segment.reading_at(x).at_s for x in (growth.start, growth.end))
    own = [window for window in windows if window.pid == shapes.segment.log.pid]
    traced_s = sum(max(min(window.end_s, end_s) - max(window.start_s, start_s), 0) for window in own)
    return min(traced_s / shapes.busy_s(growth), 1)


def _device_capacity(shapes: Shapes, growth: Growth, devices: Sequence[Device]) -> tuple[int | None, int | None]:
    """What Paddle can have of the device, and how much of that the latest peaks leave."""
    segment = shapes.segment
    since_s = segment.reading_at((growth.start + growth.end) / 2).at_s
    for device in devices:
        for user in device.users:
            is_its_own = user.log is segment.log and user.place.endswith(shapes.series.place)
            if is_its_own and (capacity := device.capacity_bytes(user)):
                return capacity, max(capacity - user.highest_bytes(since_s), 0)
    return None, None


def _free_bytes(samples: Sequence[MachineSample], start_s: float, end_s: float) -> int | None:
    """The least free memory in the later half of the growth: it is a step's peak that hits the limit, not its floor."""
    recent = [sample for sample in samples if (start_s + end_s) / 2 <= sample.at_s <= end_s]
    return min((sample.available_bytes for sample in recent or samples[-1:]), default=None)
