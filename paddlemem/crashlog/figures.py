"""Sizes as logs write them."""

import re

_SIZE = re.compile(r"([\d.]+)\s?([KMGTPE]?)", re.IGNORECASE)


def size_in(written: str) -> int:
    """Paddle's and NumPy's units are powers of 1024."""
    number, unit = _SIZE.findall(written)[0]
    return round(float(number) * (1 << 10 * ("KMGTPE".index(unit.upper()) + 1 if unit else 0)))
