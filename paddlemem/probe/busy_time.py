"""Busy time: the time in which the user's code is training or computing."""

from paddlemem.probe.stacks import ThreadState


class BusyClock:
    """Stands still during imports, a model's building and first pass, the wait between cells, exit and our pauses."""

    def __init__(self) -> None:
        self.busy_s = 0.0
        self.breaks = 0
        self.model_calls = 0
        self.doing: ThreadState | None = None
        self.is_working = False
        self._ticked_s = 0.0

    def tick(self, unpaused_s: float, doing: ThreadState | None) -> None:
        """`doing` is None between cells. The time since the last tick counts only if both ends were work."""
        self.is_working = {self.doing, doing} <= {"model", "other"}
        if self.is_working:
            self.busy_s += max(unpaused_s - self._ticked_s, 0.0)
        self.breaks += not self.is_working
        self.model_calls += doing == "model" and self.doing != "model"
        self._ticked_s, self.doing = unpaused_s, doing
