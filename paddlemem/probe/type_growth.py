"""Writes down which types of object grow, while memory rises and no holder explains it. Times are busy time."""

import sys
from typing import Any

from paddlemem.core.run.folder import Journal, RunFolder
from paddlemem.core.run.records import TypesGrew
from paddlemem.core.thresholds import SUSPECT_SHARE

# A count cannot be stopped half way. With more blocks than this it would stop the program for seconds.
_LARGEST_HEAP_BLOCKS = 5_000_000
# After the second, counts may take this long, and this share of the time besides.
_FREE_S, _SHARE = 0.6, 0.003
# Each comes when memory has risen this much since the first, and by this ratio more than at the last.
_LEAST_RISE_BYTES, _RISE_RATIO = 8 * 2**20, 2
_SMALLEST_ROW_BYTES = 64 * 2**10
_MOST_ROWS = 8
_PLAIN = ("dict", "list", "tuple")


class TypeGrowthRecorder:
    def __init__(self, folder: RunFolder, journal: Journal) -> None:
        # Here, so that where pympler is missing only this part is off.
        from paddlemem.heap import by_type

        self._by_type, self._folder, self._journal = by_type, folder, journal
        self._first: tuple[float, int, list[list[Any]]] | None = None  # its time, level and rows
        self._risen_bytes = 0
        self._spent_s = 0.0

    def count_if_due(self, busy_s: float, level_bytes: int) -> bool:
        if not self._is_due(busy_s, level_bytes):
            return False
        at_s = round(self._folder.now_s(), 4)
        rows = self._by_type.count_by_type()
        if self._first:
            start_s, first_bytes, first_rows = self._first
            self._risen_bytes = level_bytes - first_bytes
            grown = self._by_type.growth_between(first_rows, rows)[:_MOST_ROWS]
            # Some hundred kilobytes of plain containers are paddlemem's own.
            plain_bytes = SUSPECT_SHARE * sum(max(each.size_bytes, 0) for each in grown)
            types = tuple(
                each
                for each in grown
                if each.size_bytes >= max(_SMALLEST_ROW_BYTES, plain_bytes * (each.name in _PLAIN))
            )
            self._journal.add(TypesGrew(start_s, at_s, types))
        else:
            self._first = at_s, level_bytes, rows
        self._spent_s += self._folder.now_s() - at_s
        return True

    def _is_due(self, busy_s: float, level_bytes: int) -> bool:
        if self._first:
            has_risen = level_bytes - self._first[1] >= max(_LEAST_RISE_BYTES, _RISE_RATIO * self._risen_bytes)
            if not has_risen or (self._risen_bytes and self._spent_s > _FREE_S + _SHARE * busy_s):
                return False
        return sys.getallocatedblocks() <= _LARGEST_HEAP_BLOCKS
