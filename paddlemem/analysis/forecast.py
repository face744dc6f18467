"""When growth reaches the limit."""

from collections.abc import Sequence

from paddlemem.analysis import thresholds
from paddlemem.analysis.findings import Amount, Forecast
from paddlemem.run.records import MachineSample
from paddlemem.trend import Growth


def forecast(amount: Amount, growth: Growth, room_bytes: int, steps: int) -> Forecast:
    """The range comes from how much the rate has varied within the growth."""
    fastest = max(growth.rate_high / growth.rate, 1 + thresholds.FORECAST_MARGIN)
    slowest = min(growth.rate_low / growth.rate, 1 - thresholds.FORECAST_MARGIN)
    left_s = room_bytes / amount.bytes_per_s
    if not amount.bytes_per_step:
        return Forecast(left_s / fastest, left_s / slowest, None, None)
    left = room_bytes / amount.bytes_per_step
    return Forecast(left_s / fastest, left_s / slowest, steps + int(left / fastest), steps + int(left / slowest))


def room_bytes(samples: Sequence[MachineSample], start_s: float, end_s: float) -> int | None:
    """The least room in the later half of the growth: it is a step's peak that hits the limit, not its floor."""
    recent = [sample for sample in samples if (start_s + end_s) / 2 <= sample.at_s <= end_s]
    return min((sample.available_bytes for sample in recent or samples[-1:]), default=None)
