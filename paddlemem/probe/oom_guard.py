"""`--guard`: ends training between two steps, before the limit does."""

import collections

from paddlemem.core.errors import MemoryLimitError
from paddlemem.core.i18n import Phrase
from paddlemem.core.run.crash_files import read_back
from paddlemem.core.run.folder import RunFolder
from paddlemem.core.run.limits import Limits
from paddlemem.core.unpatched import os
from paddlemem.probe.counters import Resident, peak_resident_bytes

_REMEMBERED_RISES = 32
# One or two jumps are not a trend.
_SIMILAR_RISES = 3
# The first steps make the optimizer's state, which is no trend.
_WARM_UP_STEPS = 2
_STEPS_AHEAD = 2
# Left for saving the model, and on a device for fragmentation. A run that is level is not stopped for it.
_RESERVE_SHARE, _DEVICE_RESERVE_SHARE = 0.03, 0.08
_RESERVE_STEPS = 200
# What other processes take is known this late.
_LAG_S = 1.5
_READ_INTERVAL_S = 0.2


class _PeakGrowth:
    """Follows the steps that set a new peak, so that slow growth and stepwise growth count too."""

    def __init__(self) -> None:
        self._highest_bytes: int | None = None
        self._rises = collections.deque[int](maxlen=_REMEMBERED_RISES)

    def would_pass(self, peak_bytes: int, ceiling_bytes: int | None, reserve_bytes: float) -> bool:
        latest = peak_bytes - (self._highest_bytes or peak_bytes)
        self._highest_bytes = max(self._highest_bytes or 0, peak_bytes)
        if latest <= 0:
            return False
        self._rises.append(latest)
        if ceiling_bytes is None or len(self._rises) < _SIMILAR_RISES:
            return False
        rise = min(sorted(self._rises)[-_SIMILAR_RISES], 2 * latest)
        return peak_bytes + _STEPS_AHEAD * rise + min(reserve_bytes, _RESERVE_STEPS * rise) > ceiling_bytes


class OomGuard:
    def __init__(self, folder: RunFolder) -> None:
        self._path, self._lang, self._now_s = folder.limits, folder.manifest.lang, folder.now_s
        self._limits: Limits | None = None
        self._ceilings = collections.deque[tuple[float, int]]()
        self._host, self._device = _PeakGrowth(), _PeakGrowth()
        self._warm_at = self._now_s()
        self._highest_bytes = peak_resident_bytes()

    def read(self) -> None:
        """From the probe's thread."""
        if self._ceilings and self._now_s() - self._ceilings[-1][0] < _READ_INTERVAL_S:
            return
        limits, now = read_back(self._path, Limits), self._now_s()
        if limits and (ceiling := limits.ceilings_bytes.get(str(os.getpid()))):
            recent = [pair for pair in self._ceilings if now - pair[0] < 2 * _LAG_S]
            self._limits, self._ceilings = limits, collections.deque([*recent, (now, ceiling)])

    def check(self, step: int, resident: Resident, device_bytes: int | None) -> None:
        """Raises MemoryLimitError. It then starts afresh, so the user's code may go on."""
        limits, peak_bytes = self._limits, self._peak_bytes(resident)
        if limits is None or step <= _WARM_UP_STEPS:
            self._warm_at = self._now_s()
            return
        reserve_bytes = _RESERVE_SHARE * limits.limit_bytes
        ceiling_bytes, taken_bytes = self._ceilings[-1][1], self._taken_by_others()
        if self._host.would_pass(peak_bytes, ceiling_bytes - taken_bytes, reserve_bytes) or (
            taken_bytes and peak_bytes + taken_bytes + min(reserve_bytes, taken_bytes) > ceiling_bytes
        ):
            self._stop(step, Phrase("RAM"), limits.limit_bytes)
        device_reserve_bytes = _DEVICE_RESERVE_SHARE * (limits.device_bytes or 0)
        if device_bytes and self._device.would_pass(device_bytes, limits.device_bytes, device_reserve_bytes):
            self._stop(step, Phrase("device memory"), limits.device_bytes or 0)

    def _taken_by_others(self) -> int:
        """An estimate of what workers or other programs took since the monitor's last sample, if they keep growing."""
        if self._now_s() - self._warm_at < 3 * _LAG_S:
            return 0
        ceilings = [ceiling for _, ceiling in self._ceilings]
        third = max(len(ceilings) // 3, 1)
        first, middle, last = (
            max(part, default=0) for part in (ceilings[:third], ceilings[third:-third], ceilings[-third:])
        )
        return 2 * max(min(first - middle, middle - last), 0)

    def _peak_bytes(self, resident: Resident) -> int:
        """If the step set a new peak, the kernel knows how high it went between two readings."""
        before, self._highest_bytes = self._highest_bytes, peak_resident_bytes()
        above_bytes = self._highest_bytes - (resident.total_bytes or self._highest_bytes)
        return (resident.anonymous_bytes or 0) + (max(above_bytes, 0) if self._highest_bytes > before else 0)

    def _stop(self, step: int, memory: Phrase, limit_bytes: int) -> None:
        self._host, self._device, self._warm_at = _PeakGrowth(), _PeakGrowth(), self._now_s()
        message = Phrase(
            "paddlemem --guard stopped after step {step}: {memory} is about to pass its limit of {limit:,.0f} MiB. "
            "The model and the optimizer are intact, and can be saved.",
            step=step,
            memory=memory,
            limit=limit_bytes / 2**20,
        )
        raise MemoryLimitError(message.in_language(self._lang))
