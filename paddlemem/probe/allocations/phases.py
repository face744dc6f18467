"""Which evaluations and checkpoints are worth a memray window."""

from dataclasses import dataclass

from paddlemem.core.run.records import Phase

KEPT_BYTES = 2 * 2**20


@dataclass
class _Aftermath:
    """Memory at the steps between one time of a phase and the next."""

    first_bytes: int
    floor_bytes: int
    earlier_floor_bytes: int
    may_have_kept: bool


class PhaseSuspicion:
    """A phase is traced next time after it has kept memory once, twice, four times and so on.

    What it leaves for some steps, such as a new worker's batches, does not raise the floor until its next time.
    """

    def __init__(self) -> None:
        self._step_bytes = 0
        self._since_step: set[Phase] = set()
        self._after: dict[Phase, _Aftermath] = {}
        self._times_kept: dict[Phase, int] = {}

    def span_ended(self, phase: Phase) -> None:
        self._since_step.add(phase)

    def step_ended(self, level_bytes: int) -> None:
        while self._since_step:
            phase, before_bytes = self._since_step.pop(), self._step_bytes or level_bytes
            last = self._after.get(phase) or _Aftermath(before_bytes, before_bytes, before_bytes, False)
            has_risen = level_bytes - max(before_bytes, last.first_bytes) >= KEPT_BYTES
            self._after[phase] = _Aftermath(level_bytes, level_bytes, last.floor_bytes, has_risen)
        for after in list(self._after.values()):
            after.floor_bytes = min(after.floor_bytes, level_bytes)
        self._step_bytes = level_bytes

    def is_worth_tracing(self, phase: Phase) -> bool:
        """Asked as each evaluation or checkpoint starts."""
        if not (after := self._after.get(phase)) or not after.may_have_kept:
            return False
        after.may_have_kept = False
        if after.floor_bytes - after.earlier_floor_bytes < KEPT_BYTES:
            return False
        self._times_kept[phase] = self._times_kept.get(phase, 0) + 1
        return self._times_kept[phase].bit_count() == 1
