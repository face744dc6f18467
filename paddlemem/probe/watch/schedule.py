"""When watching one holder is worth its cost. Between tries its size is read at steps, to learn when it grows."""

from paddlemem.probe.allocations.schedule import Progress

# A try may cost this long, or this many steps; and twice as much after each one that ran out.
_TRY_S, _TRY_STEPS = 0.25, 3
_MOST_DOUBLINGS = 2
# No try begins once all have cost this long, and this share of the time besides. A new holder comes before a retry.
_COST_BEFORE_FIRST_TRY, _COST_BEFORE_RETRY = (3.0, 0.01), (1.5, 0.005)
# After the step in which a line was seen, so that every line of a step has had its turn.
_FURTHER_STEPS = 3


class WatchSchedule:
    def __init__(self, is_new: bool) -> None:
        """A holder that is not new is watched only once it has been seen to grow again."""
        self._is_new, self._is_for_span = is_new, False
        self._doublings = self._explained_steps = self._read_at_step = 0
        self._level: int | None = None
        self._grew_by_step: int | None = None
        self._due_at_step = 0 if is_new else None

    def is_open(self, spent_s: float, now: Progress) -> bool:
        """Whether its line is still unknown, and there is time to look for it."""
        free_s, share = _COST_BEFORE_FIRST_TRY if self._is_new else _COST_BEFORE_RETRY
        return self._explained_steps <= _FURTHER_STEPS and spent_s <= free_s + share * now.busy_s

    def is_due(self, now: Progress) -> bool:
        return self._due_at_step is not None and now.steps >= self._due_at_step

    def try_begins(self, now: Progress, is_for_span: bool) -> float:
        """Returns what it may cost."""
        self._is_for_span = is_for_span and not self.is_due(now)
        if not self._is_for_span:
            self._is_new, self._due_at_step = False, None
        step_s = now.busy_s / now.steps if now.steps else 0.0
        return max(_TRY_S, _TRY_STEPS * step_s) * 2.0**self._doublings

    def try_ran_out(self) -> None:
        self._doublings = min(self._doublings + 1, _MOST_DOUBLINGS)

    def try_goes_on(self) -> bool:
        """Asked at a step, by when an evaluation or a checkpoint is over."""
        return self._explained_steps <= _FURTHER_STEPS and not self._is_for_span

    def step_ended(self, now: Progress, level: int | None, is_explained: bool, is_after_span: bool) -> None:
        """`level` is None if the holder cannot be reached now. Not every step is measured."""
        self._explained_steps += is_explained
        if level is None:
            return
        if self._level is not None and level != self._level:
            # It is expected as long after this time as this was after the last, and in a span if this was in one.
            gap = 0 if self._grew_by_step is None else self._read_at_step - self._grew_by_step
            is_in_spans = is_after_span and self._grew_by_step != self._read_at_step
            self._due_at_step = None if is_in_spans else self._read_at_step + gap
            self._grew_by_step = now.steps
        self._level, self._read_at_step = level, now.steps
