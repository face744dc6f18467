"""`--guard`: ends training between two steps, before the limit does."""

import collections
import os
import time

from paddlemem.errors import MemoryLimitError, Phrase
from paddlemem.probe.counters import Resident, record_resident_bytes
from paddlemem.run.folder import RunFolder
from paddlemem.run.remains import read_back
from paddlemem.run.room import Room

_REMEMBERED_RISES = 32
# One or two jumps are no climb.
_LIKE_RISES = 3
# The first steps make the optimizer's state, which is no trend.
_WARM_UP_STEPS = 2
_STEPS_AHEAD = 2
# Left for saving the model, and on a device for the pool's gaps. A run that is level is not stopped for it.
_RESERVE_SHARE, _DEVICE_RESERVE_SHARE = 0.03, 0.08
_RESERVE_STEPS = 200
# What other processes take is known this late.
_LAG_S = 1.5


class _Climb:
    """Follows the steps that set a record, so that a slow leak and a staircase count too."""

    def __init__(self) -> None:
        self._record_bytes: int | None = None
        self._rises = collections.deque[int](maxlen=_REMEMBERED_RISES)

    def would_pass(self, peak_bytes: int, ceiling_bytes: int | None, reserve_bytes: float) -> bool:
        latest = peak_bytes - (self._record_bytes or peak_bytes)
        self._record_bytes = max(self._record_bytes or 0, peak_bytes)
        if latest <= 0:
            return False
        self._rises.append(latest)
        if ceiling_bytes is None or len(self._rises) < _LIKE_RISES:
            return False
        rise = min(sorted(self._rises)[-_LIKE_RISES], 2 * latest)
        return peak_bytes + _STEPS_AHEAD * rise + min(reserve_bytes, _RESERVE_STEPS * rise) > ceiling_bytes


class Headroom:
    def __init__(self, folder: RunFolder) -> None:
        self._path, self._lang = folder.room, folder.manifest.lang
        self._room: Room | None = None
        self._ceilings = collections.deque[tuple[float, int]]()
        self._host, self._device = _Climb(), _Climb()
        self._warm_at = time.monotonic()
        self._record_bytes = record_resident_bytes()

    def read(self) -> None:
        """From the probe's thread."""
        room, now = read_back(self._path, Room), time.monotonic()
        if room and (ceiling := room.ceilings_bytes.get(str(os.getpid()))):
            recent = [pair for pair in self._ceilings if now - pair[0] < 2 * _LAG_S]
            self._room, self._ceilings = room, collections.deque([*recent, (now, ceiling)])

    def check(self, step: int, resident: Resident, device_bytes: int | None) -> None:
        """Raises MemoryLimitError. It then starts afresh, so the user's code may go on."""
        room, peak_bytes = self._room, self._peak_bytes(resident)
        if room is None or step <= _WARM_UP_STEPS:
            self._warm_at = time.monotonic()
            return
        reserve_bytes = _RESERVE_SHARE * room.limit_bytes
        ceiling_bytes, taken_bytes = self._ceilings[-1][1], self._taken_by_others()
        if self._host.would_pass(peak_bytes, ceiling_bytes - taken_bytes, reserve_bytes) or (
            taken_bytes and peak_bytes + taken_bytes + min(reserve_bytes, taken_bytes) > ceiling_bytes
        ):
            self._stop(step, Phrase("RAM"), room.limit_bytes)
        device_reserve_bytes = _DEVICE_RESERVE_SHARE * (room.device_bytes or 0)
        if device_bytes and self._device.would_pass(device_bytes, room.device_bytes, device_reserve_bytes):
            self._stop(step, Phrase("device memory"), room.device_bytes or 0)

    def _taken_by_others(self) -> int:
        """In the time that is not known yet, if workers or other programs have been taking more all along."""
        if time.monotonic() - self._warm_at < 3 * _LAG_S:
            return 0
        ceilings = [ceiling for _, ceiling in self._ceilings]
        third = max(len(ceilings) // 3, 1)
        first, middle, last = (
            max(part, default=0) for part in (ceilings[:third], ceilings[third:-third], ceilings[-third:])
        )
        return 2 * max(min(first - middle, middle - last), 0)

    def _peak_bytes(self, resident: Resident) -> int:
        """A step that sets a record shows how high it went between two readings."""
        before, self._record_bytes = self._record_bytes, record_resident_bytes()
        above_bytes = self._record_bytes - (resident.total_bytes or self._record_bytes)
        return (resident.anonymous_bytes or 0) + (max(above_bytes, 0) if self._record_bytes > before else 0)

    def _stop(self, step: int, memory: Phrase, limit_bytes: int) -> None:
        self._host, self._device, self._warm_at = _Climb(), _Climb(), time.monotonic()
        message = Phrase(
            "paddlemem --guard stopped after step {step}: {memory} is about to pass its limit of {limit:,.0f} MiB. "
            "The model and the optimizer are whole, and can be saved.",
            step=step,
            memory=memory,
            limit=limit_bytes / 2**20,
        )
        raise MemoryLimitError(message.in_language(self._lang))
