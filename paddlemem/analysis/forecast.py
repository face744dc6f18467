"""When growth reaches the limit."""

from collections.abc import Sequence

from paddlemem.analysis import thresholds
from paddlemem.analysis.devices import Device
from paddlemem.analysis.findings import Amount, Forecast
from paddlemem.analysis.judge import Judgement
from paddlemem.run.records import HeapWindow, MachineSample
from paddlemem.trend import Growth


def forecast(amount: Amount, growth: Growth, room_bytes: int, steps: int, traced: float) -> Forecast:
    """The range comes from how much the rate has varied within the growth."""
    fastest = max(growth.rate_high / growth.rate, 1 + thresholds.FORECAST_MARGIN)
    slowest = min(growth.rate_low / growth.rate, 1 - thresholds.FORECAST_MARGIN)
    left_s = room_bytes / amount.bytes_per_s
    # The share `traced` of the time ran slowly under memray, and what is to come mostly will not.
    earliest_s = left_s / fastest * (1 - traced + traced / thresholds.TRACING_SLOWDOWN)
    if not amount.bytes_per_step:
        return Forecast(earliest_s, left_s / slowest, None, None)
    left = room_bytes / amount.bytes_per_step
    return Forecast(earliest_s, left_s / slowest, steps + int(left / fastest), steps + int(left / slowest))


def traced_share(judgement: Judgement, growth: Growth, windows: Sequence[HeapWindow]) -> float:
    """How much of the growth's time fell in windows."""
    start_s, end_s = (judgement.stretch.reading_at(x).at_s for x in (growth.start, growth.end))
    own = [window for window in windows if window.pid == judgement.stretch.log.pid]
    traced_s = sum(max(min(window.end_s, end_s) - max(window.start_s, start_s), 0) for window in own)
    return min(traced_s / judgement.busy_s(growth), 1)


def device_room(judgement: Judgement, growth: Growth, devices: Sequence[Device]) -> tuple[int | None, int | None]:
    """What Paddle can have of the device, and how much of that the latest peaks leave."""
    stretch = judgement.stretch
    since_s = stretch.reading_at((growth.start + growth.end) / 2).at_s
    for device in devices:
        for user in device.users:
            if user.log is stretch.log and user.place.endswith(judgement.place) and (room := device.room_bytes(user)):
                return room, max(room - user.highest_bytes(since_s), 0)
    return None, None


def room_bytes(samples: Sequence[MachineSample], start_s: float, end_s: float) -> int | None:
    """The least room in the later half of the growth: it is a step's peak that hits the limit, not its floor."""
    recent = [sample for sample in samples if (start_s + end_s) / 2 <= sample.at_s <= end_s]
    return min((sample.available_bytes for sample in recent or samples[-1:]), default=None)
