"""Tells work from idling in a process that was started without paddlemem, from the processor time that it uses."""

from paddlemem.core.run.records import WorkTime

# Long enough for a clock that counts hundredths of a second. Later, this share of the run.
_SPAN_S, _SPAN_SHARE = 4.0, 0.005
# A server that only waits for requests uses a few thousandths of a core.
_WORKING_SHARE = 0.01


class WorkMeter:
    def __init__(self) -> None:
        self._last: tuple[float, float] | None = None

    def is_due(self, at_s: float) -> bool:
        return self._last is None or at_s - self._last[0] >= max(_SPAN_S, _SPAN_SHARE * at_s)

    def add(self, at_s: float, processor_s: float) -> WorkTime | None:
        last, self._last = self._last, (at_s, processor_s)
        return last and WorkTime(at_s, at_s - last[0], processor_s - last[1] >= _WORKING_SHARE * (at_s - last[0]))
