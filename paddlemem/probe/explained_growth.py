"""Whether known holders account for all of the growth. While they do, measuring more would tell nothing new."""

import collections
from collections.abc import Collection, Iterable
from typing import NamedTuple

from paddlemem.core.run.records import HolderSize
from paddlemem.core.thresholds import (
    ERROR_SHARE,
    MINOR_SHARE,
    NEGLIGIBLE_BYTES,
    PARTS,
    RESIDENT_NOISE_BYTES,
    SUSPECT_SHARE,
)
from paddlemem.probe.allocations.schedule import Progress

_SNAPSHOTS_KEPT = 64


class _Snapshot(NamedTuple):
    at_s: float
    progress: Progress
    level_bytes: int
    held_bytes: dict[int, int]  # by the holder's number


class ExplainedGrowth:
    def __init__(self) -> None:
        self._snapshots = collections.deque[_Snapshot](maxlen=_SNAPSHOTS_KEPT)
        self._span: tuple[_Snapshot, _Snapshot] | None = None  # over which the holders and the process rose alike
        self._since_s = self._sped_up_s = 0.0

    def add(self, at_s: float, now: Progress, level_bytes: int, sizes: Iterable[HolderSize]) -> None:
        """`sizes` has those that changed, and the earlier ones of a new holder."""
        held = dict(self._snapshots[-1].held_bytes) if self._snapshots else {}
        self._snapshots.append(_Snapshot(at_s, now, level_bytes, held))
        for size in sizes:
            for snapshot in self._snapshots:
                if snapshot.at_s >= size.at_s:
                    snapshot.held_bytes[size.number] = sum(size.bytes_by_place.values())

    def judge(self, holders: Collection[int]) -> None:
        """`holders` are those whose line was seen, and that nothing bounds or empties."""
        self._span = None
        *earlier, last = self._snapshots
        rises = 0
        for before, after in zip(reversed(earlier), reversed(self._snapshots), strict=False):
            if (gained := _gained_bytes(before, after, holders)) < 0 or not (gained or rises):
                return
            rises, risen = rises + (gained > 0), last.level_bytes - before.level_bytes
            if rises > PARTS and risen >= NEGLIGIBLE_BYTES:
                allowed_bytes = max(SUSPECT_SHARE * risen, min(MINOR_SHARE * risen, NEGLIGIBLE_BYTES))
                if abs(risen - _gained_bytes(before, last, holders)) < allowed_bytes:
                    self._span, self._since_s = (before, last), max(self._first_seen_s(holders), self._sped_up_s)
                if self._span or risen >= RESIDENT_NOISE_BYTES:
                    return

    def since_s(self, at_s: float, now: Progress, level_bytes: int) -> float | None:
        """The busy time since which the holders have grown as they do. None unless memory has kept to their rate.

        A faster rise is remembered, since another line may feed them from then on.
        """
        if not self._span:
            return None
        first, last = self._span
        span, after = last.progress.since(first.progress), now.since(last.progress)
        # A leak may go by the steps, by the time that the program runs, or by the clock.
        axes = (after.steps, span.steps), (after.busy_s, span.busy_s), (at_s - last.at_s, last.at_s - first.at_s)
        shares = [new / old for new, old in axes if old] or [0.0]
        risen = last.level_bytes - first.level_bytes
        lowest = (1 - MINOR_SHARE) * min(shares) * risen - NEGLIGIBLE_BYTES
        highest = (1 + ERROR_SHARE) * max(shares) * risen + NEGLIGIBLE_BYTES
        if level_bytes - last.level_bytes > highest:
            self._sped_up_s = now.busy_s
        return self._since_s if lowest <= level_bytes - last.level_bytes <= highest else None

    def _first_seen_s(self, holders: Collection[int]) -> float:
        """By then all of them were there."""
        present = self._snapshots[-1].held_bytes.keys() & holders
        return next(each.progress.busy_s for each in self._snapshots if present <= each.held_bytes.keys())


def _gained_bytes(before: _Snapshot, after: _Snapshot, holders: Collection[int]) -> int:
    known = before.held_bytes.keys() & holders
    return sum(after.held_bytes[number] - before.held_bytes[number] for number in known)
