"""Counts the quick steps of a settled loop, for far less than the whole path through `Activity` costs.

SOT is not switched off for this file but told to skip it, so nothing here may call Python code.
"""

from collections.abc import Callable
from typing import Any

from paddlemem.core.run.records import Phase


class StepCounter:
    """What the loop has done so far. Each `count_*` returns False if its call is not routine after all."""

    def __init__(self) -> None:
        self.routine_until_s = 0.0
        self.watches_forward = False  # for a device's spikes
        self.steps = 0
        self.last_step_s: float | None = None
        self._calls: dict[Phase, int] = {}
        self._spent_s: dict[Phase, float] = {}
        self._boundary_s: float | None = None
        self._main_optimizer: Callable[[], object] = type(None)
        self._iterator_id: int | None = None
        self._untrained_batch_s: float | None = None

    def count_batch(self, args: tuple[Any, ...], started_s: float, ended_s: float) -> bool:
        if self._untrained_batch_s is not None or id(args[0]) != self._iterator_id:
            return False
        self._untrained_batch_s = started_s
        self._phase_ended("data", started_s, ended_s)
        return True

    def count_backward(self, _args: tuple[Any, ...], started_s: float, ended_s: float) -> bool:
        self._untrained_batch_s = None
        self._phase_ended("forward", self._boundary_s or started_s, started_s)
        self._phase_ended("backward", started_s, ended_s)
        return True

    def count_update(self, args: tuple[Any, ...], started_s: float, ended_s: float) -> bool:
        if not args or args[0] is not self._main_optimizer():
            return False
        self.steps, self.last_step_s, self._untrained_batch_s = self.steps + 1, ended_s, None
        self._phase_ended("optimizer", started_s, ended_s)
        return True

    def _phase_ended(self, phase: Phase, started_s: float, ended_s: float) -> None:
        self._boundary_s = ended_s
        self._spent_s[phase] = self._spent_s.get(phase, 0.0) + ended_s - started_s
        self._calls[phase] = self._calls.get(phase, 0) + 1
