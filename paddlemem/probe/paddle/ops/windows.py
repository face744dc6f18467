"""Opens and closes op windows, on the thread that trains."""

import contextlib
import sys
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Iterator, Sized
from typing import Any, Literal

from paddlemem.core.error_boundary import ErrorBoundary
from paddlemem.core.run.folder import Journal
from paddlemem.core.run.records import GraphUnused, Note
from paddlemem.core.run.user_code import UserCode
from paddlemem.core.unpatched import os, time
from paddlemem.heap.frames import stack_of
from paddlemem.probe.paddle.activity import Activity
from paddlemem.probe.paddle.allocator import Allocator
from paddlemem.probe.paddle.hooks import is_startup_run, rank_in_job
from paddlemem.probe.paddle.ops.calls import Calls, Kind
from paddlemem.probe.paddle.ops.marks import MOST_MARKS
from paddlemem.probe.paddle.ops.schedule import OpSchedule
from paddlemem.probe.paddle.ops.tracer import Obstacle, Tracer
from paddlemem.probe.paddle.ops.window import Window
from paddlemem.probe.stopwatch import Stopwatch
from paddlemem.probe.threads import deferring_interrupts

# This many batches of an evaluation are traced.
_EVALUATION_CALLS = 2
# A recurrent cell is called this often in one step at the most.
_MOST_MODEL_CALLS = 1000
# After a summary or a trial evaluation, the first step is awaited for this many calls of layers.
_MOST_CALLS_TO_WAIT = 20_000
_LONGEST_WINDOW_S = 120.0
# Until these have ended, the length of a step is unknown.
_FIRST_STEPS = 2
_AT_WORK_NS = 2 * 10**9
# Waiting for threads that are never idle costs half a second each time.
_MOST_TIMED_OUT_WAITS = 2
_COMPILER_FOLDER = os.path.join("paddle", "jit", "")

_Purpose = Literal["first", "training", "step", "evaluation"]


class OpWindows:
    def __init__(
        self,
        paddle: Any,
        allocator: Allocator,
        activity: Activity,
        journal: Journal,
        code: Callable[[], UserCode],
        is_memray_on: Callable[[], bool],
        stopwatch: Stopwatch,
    ) -> None:
        self.tracer = Tracer(paddle)
        self.boundary = ErrorBoundary("ops", self._failed)
        self._paddle, self._allocator, self._activity, self._journal = paddle, allocator, activity, journal
        self._code, self._is_memray_on, self._stopwatch = code, is_memray_on, stopwatch
        self._calls = Calls(paddle, self, self.boundary)
        self._schedule = OpSchedule()
        self._lock = threading.RLock()
        self._purpose: _Purpose | None = None  # set from the moment that a window is awaited
        self._window: Window | None = None
        self._entered: list[Window] = []
        self._model_calls: Counter[int] = Counter()
        self._is_in_eval_mode = self._may_train = self._evaluation_was_traced = False
        self._unused_graph: tuple[float, int, Sized] | None = None  # its window, the step, and its hooks' calls
        self._first_model: Callable[[], Any] = lambda: None
        self._evaluated_model = self._first_model
        self._timed_out_waits = 0
        self._calls_left_to_wait = _MOST_CALLS_TO_WAIT

    @property
    def needs_every_step(self) -> bool:
        return self._window is not None or self._unused_graph is not None

    @property
    def is_open(self) -> bool:
        return self._window is not None

    @property
    def is_at_work(self) -> bool:
        """Whether the window has just seen an op. A long step is then no stall."""
        window = self._window
        return window is not None and time.time_ns() - window.marks.latest_ns < _AT_WORK_NS

    @property
    def is_in_first_pass(self) -> bool:
        """Whether an early step has called no model twice. Memory then rises layer by layer, and not in a loop."""
        window, activity = self._window, self._activity
        is_early = window and activity.steps <= _FIRST_STEPS and activity.now_s() - window.start_s < _LONGEST_WINDOW_S
        return bool(is_early) and set(self._model_calls.copy().values()) == {1}

    def await_first_model(self) -> None:
        """The first step is where a model that is too large fails."""
        self._await("first")

    def step_ended(self, highest_bytes: int, busy_s: float) -> None:
        activity, was_traced = self._activity, self.is_open
        if was_traced:
            self._close(is_whole=True, is_evaluation=activity.step_source == "batch" and self._is_evaluating())
        self._schedule.step_ended(activity.step_source, activity.steps, highest_bytes, was_traced, busy_s)
        if self._unused_graph and activity.steps > self._unused_graph[1]:
            self._settle_graph()

    def gradient_wanted(self) -> None:
        """A later batch of the same evaluation may use its graph, as for an adversarial example."""
        model = self._evaluated_model()
        if self._unused_graph and model is not None and not model.training:
            self._unused_graph = None

    def step_starting(self) -> None:
        if not self._is_memray_on() and self._schedule.takes_step() and self._await("step"):
            self._open()

    def evaluation_starting(self) -> None:
        is_step_unbegun = self._purpose == "step" and not self._model_calls
        if (self._purpose is None or is_step_unbegun) and self._schedule.takes_evaluation():
            if is_step_unbegun:
                self._drop()
                self._schedule.step_was_missed()
            self._await("evaluation")

    def evaluation_ended(self, highest_bytes: int, busy_s: float) -> None:
        if self._window and self._purpose != "step" and self._is_evaluating():
            self._close(is_whole=True, is_evaluation=True)
        elif self._purpose == "evaluation" and not self._window:
            self._drop()
        self._await_training()
        self._schedule.evaluation_ended(highest_bytes, self._evaluation_was_traced, busy_s)
        self._evaluation_was_traced = False

    def cell_ended(self) -> None:
        if self._window:
            # A frozen backbone builds no graph, and may be as far as the step got.
            is_training = self._purpose == "step" or (self._purpose != "evaluation" and self._may_train)
            is_evaluation = not is_training and self._is_evaluating()
            self._close(is_whole=False, is_evaluation=is_evaluation)
        self._settle_graph()

    def stop(self) -> None:
        self.boundary.run(self.cell_ended)
        self.drop()

    def drop(self) -> None:
        """For good. Safe from any thread, and in a forked child."""
        self.boundary.is_on = False
        self._drop()

    def tick(self) -> None:
        """From the probe's thread. Other threads' events must not pile up while the user's code does something else."""
        window = self._window
        if window and self.tracer.is_on and self._activity.now_s() - window.start_s > _LONGEST_WINDOW_S:
            self._give_up_tracer("long")

    def entering(self, kind: Kind, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        is_wanted = not is_startup_run(args, kwargs) if kind == "program" else self._paddle.in_dynamic_mode()
        if not is_wanted or self._purpose is None or not self._is_awaited(kind, args):
            return False
        window = self._window or self._open()
        if kind != "op" and window.marks.is_outside_models and not self._admits_model(kind, args[0]):
            self._close(is_whole=True, is_evaluation=True)
            self._await_training()
            return False
        if len(window.marks.forward) > MOST_MARKS or (kind != "op" and self._calls_of(args[0]) > _MOST_MODEL_CALLS):
            self._close(is_whole=False, is_evaluation=self._purpose == "evaluation")
            return False
        window.marks.entering(kind, name, args, kwargs)
        self._entered.append(window)
        return True

    def left(self, result: object) -> None:
        if self._entered.pop() is (window := self._window) and window:
            window.marks.left(result)

    def profiler_wanted(self) -> None:
        self._give_up_tracer("profiler")

    def _give_up_tracer(self, obstacle: Obstacle) -> None:
        with self._lock:
            if self._window:
                self._window.give_up_tracer(obstacle)

    def _admits_model(self, kind: Kind, model: Any) -> bool:
        if not self._model_calls:
            self._is_in_eval_mode = kind == "layer" and not model.training
            has_optimizer = kind == "layer" and bool(self._activity.optimizers)
            self._may_train = has_optimizer and model.training and self._paddle.is_grad_enabled()
            self._first_model = weakref.ref(model) if kind == "layer" else lambda: None
        self._model_calls[id(model)] += 1
        return self._purpose == "step" or not (self._calls_of(model) > _EVALUATION_CALLS and self._is_evaluating())

    def _calls_of(self, model: object) -> int:
        return self._model_calls[id(model)]

    def _await_training(self) -> None:
        if self._purpose is None and self._activity.step_source in (None, "batch") and self._calls_left_to_wait > 0:
            self._await("training")

    def _is_awaited(self, kind: Kind, args: tuple[Any, ...]) -> bool:
        if self._purpose != "training" or self._window:
            return True
        self._calls_left_to_wait -= 1
        if self._calls_left_to_wait <= 0:
            self._drop()
            return False
        is_training = kind != "layer" or args[0].training
        if is_awaited := bool(is_training and kind != "program" and self._paddle.is_grad_enabled()):
            self._calls_left_to_wait //= 100  # so that it happens only twice
        return is_awaited

    def _has_backward(self) -> bool:
        return bool(self._window and self._window.marks.backward)

    def _is_evaluating(self) -> bool:
        has_graph = bool(self._window and self._window.marks.has_graph)
        return not self._has_backward() and (self._purpose == "evaluation" or self._is_in_eval_mode or not has_graph)

    def _await(self, purpose: _Purpose) -> bool:
        """Not from within compiled code, where a whole step may end: the compiler would meet the patches."""
        if any(_COMPILER_FOLDER in frame.f_code.co_filename for frame in stack_of(sys._getframe(1))):
            return False
        self._purpose = purpose
        self._calls.watch_models()
        return True

    def _open(self) -> Window:
        with self._lock, self._pausing():
            now_s = round(self._activity.now_s(), 4)
            window = Window(self._paddle, self._allocator, self.tracer, self._code(), self._activity.optimizers, now_s)
            self._window, self._model_calls = window, Counter()
            self._calls.watch_ops(
                with_public_names=self._activity.steps > 0 and self._purpose in ("step", "evaluation")
            )
            window.start(self._obstacle(is_between_steps=self._purpose == "step"))
        return window

    def _obstacle(self, is_between_steps: bool) -> Obstacle | None:
        if self._is_memray_on():
            return "memray"  # which would take the tracer's buffers for the user's
        if self._timed_out_waits >= _MOST_TIMED_OUT_WAITS:
            return "threads"
        return None if self._may_synchronise(is_between_steps) else "synchronise"

    def _may_synchronise(self, is_between_steps: bool) -> bool:
        """The tracer waits for the device as it starts and stops. Within a step, that may be waiting for a peer."""
        return self._allocator.may_synchronise() and (is_between_steps or rank_in_job() is None)

    def _close(self, is_whole: bool, is_evaluation: bool) -> None:
        with self._lock, self._pausing():
            window, activity, purpose = self._window, self._activity, self._purpose
            if window is None:
                return
            try:
                self._calls.remove()
                if not self._may_synchronise(is_between_steps=is_whole and not is_evaluation):
                    window.give_up_tracer("synchronise")
                step = activity.steps + (not is_whole and not is_evaluation and activity.step_source != "batch")
                records = window.finish(activity.now_s(), step, is_evaluation, is_whole)
            finally:
                self._drop()
            for record in records:
                self._journal.add(record)
            self._timed_out_waits += any(record.obstacle == "threads" for record in records)
            self._evaluation_was_traced |= is_evaluation
            # A model that is trained in eval mode may have failed before its first backward pass.
            is_known = purpose == "evaluation" or max(self._model_calls.values(), default=0) > _EVALUATION_CALLS
            if is_evaluation and is_known and window.marks.has_graph:
                self._unused_graph = (window.start_s, activity.steps, window.marks.backward)
                self._evaluated_model = self._first_model

    def _settle_graph(self) -> None:
        graph, self._unused_graph = self._unused_graph, None
        if graph and not graph[2]:
            self._journal.add(GraphUnused(graph[0]))

    def _drop(self) -> None:
        self._window = self._purpose = None
        self.tracer.abandon()
        self._calls.remove()

    def _failed(self, reason: str, detail: str) -> None:
        self._journal.add(Note(self._activity.now_s(), reason, detail))
        self._drop()

    @contextlib.contextmanager
    def _pausing(self) -> Iterator[None]:
        with self._stopwatch.pause(), deferring_interrupts():
            yield
