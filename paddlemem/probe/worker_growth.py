"""Which DataLoader workers are worth inspecting. Workers start anew each epoch, so a run can have very many."""

from pathlib import Path

from paddlemem.core import files
from paddlemem.core.unpatched import os

_RISE_BYTES = 2**20
# One rise may be a lazy import or a large sample.
_RISES_TO_GROW = 2


class WorkerGrowth:
    """Follows the floor of one worker's memory, from one reading for each batch."""

    def __init__(self) -> None:
        self.rises = 0
        self._batches = self._last_bytes = self._first_floor_bytes = self._floor_bytes = 0

    def add_batch(self, level_bytes: int) -> None:
        floor_bytes, self._last_bytes = min(level_bytes, self._last_bytes), level_bytes
        self._batches += 1
        # The first batch is made while no other is alive, so its level is too low to start from.
        if self._batches <= 3:
            self._first_floor_bytes = self._floor_bytes = floor_bytes
        elif floor_bytes - self._floor_bytes >= _RISE_BYTES:
            self.rises, self._floor_bytes = self.rises + 1, floor_bytes

    @property
    def grown_bytes(self) -> int:
        """0 until the worker counts as growing."""
        return self._floor_bytes - self._first_floor_bytes if self.rises >= _RISES_TO_GROW else 0


def is_chosen(local: Path, worker: int, occasion: str) -> bool:
    """Counts an occasion among this process's workers of that number. True the 1st, 2nd, 3rd, 6th, 11th, 20th... time.

    Powers of two alone would always choose the same one of two loaders that take turns.
    """
    path = local / f"{os.getppid()}-{worker}-{occasion}.count"
    try:
        files.append(path, bytearray(1))
        count = os.stat(path).st_size
    except OSError:  # a persistent worker outlives the run
        return False
    return count == 2 or any(count == 2**power + power for power in range(count.bit_length()))
