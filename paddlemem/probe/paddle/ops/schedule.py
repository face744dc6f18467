"""When a step or an evaluation is worth tracing op by op."""

_NEW_PEAK_RATIO = 1.1
_NEW_PEAK_BYTES = 2 * 2**20
# Each window leaks a little inside Paddle. After the first few, each must wait until the run is this much older.
_FREE_RETRACES = 3
_RETRACE_TIME_RATIO = 2.0
# `eval()` is also called on frozen layers, so the first few may turn out to be no evaluations.
_EVALUATION_TRIES = 3


class OpSchedule:
    """The first step and the second, which is the first with optimizer state. Then each that follows a new peak."""

    def __init__(self) -> None:
        self._traced_bytes = self._evaluated_bytes = 0
        self._step_source: str | None = None
        self._wants_step = False
        self._evaluation_tries = _EVALUATION_TRIES
        self._retraces = 0
        self._retraced_s = 0.0

    def step_ended(self, source: str | None, steps: int, highest_bytes: int, was_traced: bool, busy_s: float) -> None:
        # Until the first update, each batch is taken for a step.
        if source != self._step_source and (source != "batch" or steps > 2):
            self._step_source, self._wants_step = source, True
        if was_traced:
            self._traced_bytes = max(self._traced_bytes, highest_bytes)
        elif not self._wants_step and self._step_source:
            self._wants_step = self._grants_retrace(highest_bytes, self._traced_bytes, busy_s)

    def evaluation_ended(self, highest_bytes: int, was_traced: bool, busy_s: float) -> None:
        if was_traced:
            self._evaluation_tries, self._evaluated_bytes = 0, max(self._evaluated_bytes, highest_bytes)
        elif not self._evaluation_tries:
            self._evaluation_tries = self._grants_retrace(
                highest_bytes, max(self._traced_bytes, self._evaluated_bytes), busy_s
            )

    def takes_step(self) -> bool:
        wants, self._wants_step = self._wants_step, False
        return wants

    def step_was_missed(self) -> None:
        self._wants_step = True

    def takes_evaluation(self) -> bool:
        tries, self._evaluation_tries = self._evaluation_tries, max(self._evaluation_tries - 1, 0)
        return tries > 0

    def _grants_retrace(self, highest_bytes: int, traced_bytes: int, busy_s: float) -> bool:
        is_new_peak = highest_bytes > _NEW_PEAK_RATIO * traced_bytes + _NEW_PEAK_BYTES
        if not is_new_peak or (self._retraces >= _FREE_RETRACES and busy_s < _RETRACE_TIME_RATIO * self._retraced_s):
            return False
        self._retraces, self._retraced_s = self._retraces + 1, busy_s
        return True
