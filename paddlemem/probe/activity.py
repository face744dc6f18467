"""Works out steps, epochs and phases from the calls that a training loop makes."""

import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from paddlemem.run.records import Phase, PhaseSpan, PhaseTotal, StepSource

# Steps pass to another optimizer when it has updated this often while the first has not.
_TAKEOVER_UPDATES = 10
# A last `eval()` that is followed by less than this is only the end of the script.
_SHORTEST_FINAL_EVALUATION_S = 0.1
_PREFERENCE: tuple[StepSource, ...] = ("update", "run", "batch")


class Listener(Protocol):
    def step_ended(self, resident_bytes: int | None) -> None: ...
    def forward_ended(self) -> None: ...
    def gradient_taken(self) -> None: ...
    def evaluation_may_start(self) -> None: ...
    def span_starting(self, phase: Phase) -> None: ...
    def span_ended(self, span: PhaseSpan) -> None: ...
    def loader_started(self) -> None: ...


@dataclass
class _Evaluation:
    start_s: float
    layer_id: int | None
    # `eval()` alone proves nothing, since loops also call it on frozen layers.
    is_confirmed: bool = False


class Activity:
    def __init__(self, listener: Listener, now_s: Callable[[], float], resident: Callable[[], int | None]) -> None:
        self.now_s = now_s
        self.step_source: StepSource | None = None
        self.epochs = 0
        self.optimizers: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self._listener, self._resident = listener, resident
        self._counts = dict.fromkeys(_PREFERENCE, 0)
        self._totals: dict[Phase, tuple[int, float, int]] = {}
        self._leader: Callable[[], object] = lambda: None
        self._updates_without_leader = 0
        self._boundary_s: float | None = None
        self._evaluation: _Evaluation | None = None
        self._evaluated_layer_id: int | None = None
        self._unused_iterators: list[int] = []
        self._iterator_id: int | None = None
        self._untrained_batch_s: float | None = None
        self._program_id: int | None = None

    @property
    def steps(self) -> int:
        return self._counts[self.step_source] if self.step_source else 0

    @property
    def is_evaluating(self) -> bool:
        return self._evaluation is not None and self._evaluation.is_confirmed

    def totals(self) -> list[PhaseTotal]:
        return [PhaseTotal(phase, n, spent_s, peak or None) for phase, (n, spent_s, peak) in list(self._totals.items())]

    def loader_started(self, iterator_id: int) -> None:
        self._unused_iterators = [*self._unused_iterators[-3:], iterator_id]
        self._listener.loader_started()

    def batch_fetched(self, iterator_id: int, started_s: float, grad_enabled: bool) -> None:
        skipped_training = self._untrained_batch_s is not None and iterator_id == self._iterator_id
        if skipped_training and (self._evaluation or not grad_enabled or self.step_source == "update"):
            if self._evaluation is None:
                self._listener.evaluation_may_start()
                self._evaluation = _Evaluation(self._untrained_batch_s or started_s, None)
            self._evaluation.is_confirmed = True
        self._iterator_id, self._untrained_batch_s = iterator_id, started_s
        self._count("batch", self._phase_ended("data", started_s))

    def forward_ended(self) -> None:
        self._training_resumed()
        self._listener.forward_ended()
        self._phase_ended("forward", self._boundary_s or self.now_s())

    def backward_ended(self, started_s: float) -> None:
        self._phase_ended("backward", started_s)
        self.gradient_taken()

    def gradient_taken(self) -> None:
        self._listener.gradient_taken()

    def updated(self, optimizer: object, started_s: float) -> None:
        self._training_resumed()
        resident = self._phase_ended("optimizer", started_s)
        leader = self._leader()
        if optimizer is not leader:
            self.optimizers[id(optimizer)] = optimizer
            self._updates_without_leader += 1
            if leader is not None and self._updates_without_leader < _TAKEOVER_UPDATES:
                return
            self._counts["update"] += self._updates_without_leader - 1
            self._leader = weakref.ref(optimizer)
        self._updates_without_leader = 0
        self._count("update", resident)

    def ran(self, phase: Phase, started_s: float) -> None:
        self._untrained_batch_s = None
        self._count("run", self._phase_ended(phase, started_s))

    def is_repeat(self, program_id: int) -> bool:
        """A startup program runs once. One that comes again with nothing fed or fetched is the job itself."""
        previous, self._program_id = self._program_id, program_id
        return previous == program_id

    def evaluation_mode(self, layer_id: int) -> None:
        if self._evaluation is None:
            if layer_id == self._evaluated_layer_id:
                self._listener.span_starting("evaluation")
            self._listener.evaluation_may_start()
            self._evaluation = _Evaluation(self.now_s(), layer_id)

    def training_mode(self, layer_id: int) -> None:
        if self._evaluation and (self._evaluation.is_confirmed or self._evaluation.layer_id == layer_id):
            self._evaluation_ended(self._evaluation, self.now_s())

    def save_starting(self) -> None:
        self._listener.span_starting("checkpoint")

    def saved(self, started_s: float) -> None:
        self._phase_ended("checkpoint", started_s)
        self._listener.span_ended(PhaseSpan("checkpoint", started_s, self.now_s()))

    def paused(self) -> None:
        """The cell or the run is over, so what is open ends here."""
        evaluation = self._evaluation
        if evaluation and (evaluation.is_confirmed or self.now_s() - evaluation.start_s > _SHORTEST_FINAL_EVALUATION_S):
            self._evaluation_ended(evaluation, self.now_s())
        self._evaluation = self._boundary_s = None

    def _training_resumed(self) -> None:
        if self._evaluation and self._evaluation.is_confirmed:
            self._evaluation_ended(self._evaluation, self._untrained_batch_s or self.now_s())
        self._evaluation = self._untrained_batch_s = None

    def _evaluation_ended(self, evaluation: _Evaluation, end_s: float) -> None:
        self._evaluation = self._untrained_batch_s = None
        self._evaluated_layer_id = evaluation.layer_id
        self._phase_ended("evaluation", evaluation.start_s)
        self._listener.span_ended(PhaseSpan("evaluation", evaluation.start_s, end_s))

    def _phase_ended(self, phase: Phase, started_s: float) -> int | None:
        self._boundary_s, resident = self.now_s(), self._resident()
        count, spent_s, peak = self._totals.get(phase, (0, 0.0, 0))
        self._totals[phase] = (count + 1, spent_s + self._boundary_s - started_s, max(peak, resident or 0))
        return resident

    def _count(self, source: StepSource, resident: int | None) -> None:
        self._counts[source] += 1
        self.step_source = next(best for best in _PREFERENCE if self._counts[best])
        if source != self.step_source:
            return
        if self._iterator_id in self._unused_iterators and (source != "batch" or self._counts[source] > 1):
            self._unused_iterators = [other for other in self._unused_iterators if other != self._iterator_id]
            self.epochs += 1
        self._listener.step_ended(resident)
