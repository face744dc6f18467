"""Resident memory wanders apart from the heap's size, as malloc's free pages are first touched or are given back."""

from paddlemem.core.thresholds import RESIDENT_NOISE_BYTES


class ResidentDrift:
    """The analysis takes no such change for growth until it passes `RESIDENT_NOISE_BYTES`, so tracing need not."""

    def __init__(self) -> None:
        self.size_bytes = 0
        self._outside_bytes: int | None = None

    def add(self, outside_bytes: int) -> None:
        """`outside_bytes` is resident memory less the whole heap, in use and free, at one moment."""
        if self._outside_bytes is not None:
            size_bytes = self.size_bytes + outside_bytes - self._outside_bytes
            self.size_bytes = min(max(size_bytes, -RESIDENT_NOISE_BYTES), RESIDENT_NOISE_BYTES)
        self._outside_bytes = outside_bytes
