"""Sizes, times and counts as people read them."""

import math

from paddlemem.core.i18n import N_, Translator

_SIZE_UNITS = ("B", "KiB", "MiB", "GiB", "TiB")
_AMOUNTS = {
    "steps": N_("{n} steps"),
    "s": N_("{n} s"),
    "min": N_("{n} min"),
    "h": N_("{n} h"),
    "days": N_("{n} days"),
}
# Each unit serves up to the given number of seconds.
_TIME_UNITS = (("s", 1, 120), ("min", 60, 7200), ("h", 3600, 172_800), ("days", 86_400, math.inf))


def size_unit(size_bytes: float) -> tuple[str, int]:
    power = next((power for power in range(4) if size_bytes < 999.5 * 1024**power), 4)
    return _SIZE_UNITS[power], 1024**power


def size(size_bytes: float) -> str:
    unit, unit_bytes = size_unit(size_bytes)
    return f"{_short(size_bytes / unit_bytes)} {unit}"


def time_unit(seconds: float) -> tuple[str, int]:
    return next((name, length) for name, length, up_to in _TIME_UNITS if seconds < up_to)


def amount(number: str, unit: str, say: Translator) -> str:
    """Of time, or of steps."""
    return say(_AMOUNTS[unit], n=number)


def duration(seconds: float, say: Translator) -> str:
    name, length = time_unit(seconds)
    return amount(_short(seconds / length), name, say)


def duration_range(low_s: float, high_s: float, say: Translator) -> str:
    name, length = time_unit(high_s)
    if 0 < low_s < length and length > 1:
        return _range(duration(low_s, say), duration(high_s, say), say)
    return amount(_range(_short(low_s / length), _short(high_s / length), say), name, say)


def step_range(low: int, high: int, say: Translator) -> str:
    """Rounded outwards, to no more digits than the range's width supports."""
    unit = 10 ** max(len(str(high - low)) - 2, 0)
    return _range(f"{low // unit * unit:,}", f"{-(-high // unit) * unit:,}", say)


def _range(low: str, high: str, say: Translator) -> str:
    return low if low == high else say("{low} to {high}", low=low, high=high)


def _short(number: float) -> str:
    return f"{number:.0f}" if number >= 9.95 else f"{number:.2g}" if number >= 0.01 else "<0.01" if number else "0"
