"""A model of Paddle's default allocator, `auto_growth`, to tell whether a sequence of requests fits.

It takes the smallest free piece that is large enough, from that piece's end. Failing that it asks the device for a
chunk of just that size. If a GPU refuses, it first gives back the chunks that are wholly free. A custom device's
refusal is an error of another type, which it does not catch.
"""

import bisect

_ALIGNMENT = 256


class Pool:
    def __init__(self, capacity_bytes: int, gives_back: bool) -> None:
        self._gives_back = gives_back
        self._left_bytes = capacity_bytes
        self._chunks: dict[int, int] = {}  # size by address
        self._pieces: list[tuple[int, int]] = []  # size and address of each free piece, in order
        self._ends: dict[int, int] = {}  # of free pieces, by their start
        self._starts: dict[int, int] = {}
        self._next_address = 0

    def allocate(self, size_bytes: int) -> tuple[int, int] | None:
        """The block's start and end, or None if it does not fit."""
        size_bytes = -(-size_bytes // _ALIGNMENT) * _ALIGNMENT
        index = bisect.bisect_left(self._pieces, (size_bytes, 0))
        if index == len(self._pieces):
            return self._new_chunk(size_bytes)
        start = self._pieces[index][1]
        end = self._take(start)
        if end - size_bytes > start:
            self._put(start, end - size_bytes)
        return end - size_bytes, end

    def free(self, start: int, end: int) -> None:
        if start in self._starts:
            self._take(start := self._starts[start])
        self._put(start, self._take(end) if end in self._ends else end)

    def _new_chunk(self, size_bytes: int) -> tuple[int, int] | None:
        if size_bytes > self._left_bytes and self._gives_back:
            for start in [start for size, start in self._pieces if self._chunks.get(start) == size]:
                self._take(start)
                self._left_bytes += self._chunks.pop(start)
        if size_bytes > self._left_bytes:
            return None
        # The gap keeps two chunks from merging.
        start, self._next_address = self._next_address, self._next_address + size_bytes + 1
        self._chunks[start] = size_bytes
        self._left_bytes -= size_bytes
        return start, start + size_bytes

    def _put(self, start: int, end: int) -> None:
        self._ends[start], self._starts[end] = end, start
        bisect.insort(self._pieces, (end - start, start))

    def _take(self, start: int) -> int:
        end = self._ends.pop(start)
        del self._starts[end], self._pieces[bisect.bisect_left(self._pieces, (end - start, start))]
        return end
