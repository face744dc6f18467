"""Works out steps, epochs and phases from the calls that a training loop makes."""

import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from paddlemem.core.run.records import Phase, PhaseSpan, PhaseTotal, StepSource
from paddlemem.probe.paddle.step_counter import StepCounter
from paddlemem.probe.service.predictors import Predictors
from paddlemem.probe.service.requests import Requests

# Steps pass to another optimizer when it has updated this often while the first has not.
_TAKEOVER_UPDATES = 10
# A last `eval()` that is followed by less than this is only the end of the script.
_SHORTEST_FINAL_EVALUATION_S = 0.1
# The lowest that is seen gives the steps. `Requests` decides among the equals.
_PREFERENCE: dict[StepSource, int] = {"update": 0, "request": 1, "predict": 1, "run": 1, "batch": 2}


class Listener(Protocol):
    def step_ended(self) -> None: ...
    def forward_ended(self) -> None: ...
    def gradient_taken(self) -> None: ...
    def evaluation_may_start(self) -> None: ...
    def span_starting(self, phase: Phase) -> None: ...
    def span_ended(self, span: PhaseSpan) -> None: ...
    def loader_started(self, iterator: object) -> None: ...
    def paused(self) -> None: ...


@dataclass
class _Evaluation:
    start_s: float
    layer_id: int | None
    # `eval()` alone proves nothing, since loops also call it on frozen layers.
    is_confirmed: bool = False


class Activity(StepCounter):
    def __init__(self, listener: Listener, now_s: Callable[[], float]) -> None:
        super().__init__()
        self.now_s = now_s
        self.step_source: StepSource | None = None
        self.epochs = 0
        self.optimizers: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self.requests, self.predictors = Requests(self._request_served), Predictors()
        self._listener = listener
        self._counts = dict.fromkeys(_PREFERENCE, 0)
        self._updates_by_others = 0
        self._evaluation: _Evaluation | None = None
        self._evaluated_layer_id: int | None = None
        self._unused_iterators: list[int] = []
        self._program_id: int | None = None

    @property
    def is_evaluating(self) -> bool:
        return self._evaluation is not None and self._evaluation.is_confirmed

    def allow_routine(self, until_s: float) -> None:
        """Until then, or until the loop does anything else, updates are only counted."""
        if self.step_source == "update" and self._evaluation is None:
            self.routine_until_s = until_s

    def totals(self) -> list[PhaseTotal]:
        return [PhaseTotal(phase, calls, self._spent_s[phase]) for phase, calls in list(self._calls.items())]

    def loader_started(self, iterator: object) -> None:
        self._unused_iterators = [*self._unused_iterators[-3:], id(iterator)]
        self._listener.loader_started(iterator)

    def batch_fetched(self, iterator_id: int, started_s: float, grad_enabled: bool) -> None:
        skipped_training = self._untrained_batch_s is not None and iterator_id == self._iterator_id
        if skipped_training and (self._evaluation or not grad_enabled or self.step_source == "update"):
            if self._evaluation is None:
                self._listener.evaluation_may_start()
                self._evaluation = _Evaluation(self._untrained_batch_s or started_s, None)
            self._evaluation.is_confirmed = True
        self._iterator_id, self._untrained_batch_s = iterator_id, started_s
        self._phase_ended("data", started_s, self.now_s())
        self._count("batch")

    def forward_ended(self) -> None:
        self._training_resumed()
        self._listener.forward_ended()

    def backward_ended(self, started_s: float) -> None:
        self.count_backward((), started_s, self.now_s())
        self.gradient_taken()

    def gradient_taken(self) -> None:
        self._listener.gradient_taken()

    def updated(self, optimizer: object, started_s: float) -> None:
        self._training_resumed()
        self._phase_ended("optimizer", started_s, self.now_s())
        main_optimizer, missed = self._main_optimizer(), 0
        if optimizer is not main_optimizer:
            self.optimizers[id(optimizer)] = optimizer
            self._updates_by_others += 1
            if main_optimizer is not None and self._updates_by_others < _TAKEOVER_UPDATES:
                return
            missed = self._updates_by_others - 1
            self._main_optimizer = weakref.ref(optimizer)
        self._updates_by_others = 0
        self._count("update", 1 + missed)

    def ran(self, phase: Phase, started_s: float) -> None:
        self._untrained_batch_s = None
        self._phase_ended(phase, started_s, self.now_s())
        self.requests.model_ran()
        # A Predictor beside an Executor is a teacher or an evaluation, and so a part of training.
        source: StepSource = "run" if "program" in self._calls else "predict"
        if self.requests.are_the_steps:
            self._counts[source] += 1
        else:
            self._count(source)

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
        self._phase_ended("checkpoint", started_s, self.now_s())
        self._listener.span_ended(PhaseSpan("checkpoint", started_s, self.now_s()))

    def paused(self) -> None:
        """The cell or the run is over, so what is open ends here."""
        evaluation = self._evaluation
        if evaluation and (evaluation.is_confirmed or self.now_s() - evaluation.start_s > _SHORTEST_FINAL_EVALUATION_S):
            self._evaluation_ended(evaluation, self.now_s())
        self._evaluation, self._boundary_s, self.routine_until_s = None, None, 0.0
        self._listener.paused()

    def _request_served(self) -> None:
        # A loop over a DataLoader may serve its metrics.
        if self.step_source != "batch" or self._calls.keys() & {"forward", "program"}:
            self._count("request")

    def _training_resumed(self) -> None:
        if self._evaluation and self._evaluation.is_confirmed:
            self._evaluation_ended(self._evaluation, self._untrained_batch_s or self.now_s())
        self._evaluation = self._untrained_batch_s = None

    def _evaluation_ended(self, evaluation: _Evaluation, end_s: float) -> None:
        self._evaluation = self._untrained_batch_s = None
        self._evaluated_layer_id = evaluation.layer_id
        self._phase_ended("evaluation", evaluation.start_s, self.now_s())
        self._listener.span_ended(PhaseSpan("evaluation", evaluation.start_s, end_s))

    def _count(self, source: StepSource, steps: int = 1) -> None:
        self._counts[source] = (self.steps if source == self.step_source else self._counts[source]) + steps
        if self.step_source and _PREFERENCE[self.step_source] < _PREFERENCE[source]:
            return
        self.step_source, self.steps, self.last_step_s = source, self._counts[source], self.now_s()
        if self._iterator_id in self._unused_iterators and (source != "batch" or self._counts[source] > 1):
            self._unused_iterators = [other for other in self._unused_iterators if other != self._iterator_id]
            self.epochs += 1
        self._listener.step_ended()
