"""One op window, from the tracer's start to its records."""

import sys
import threading
import weakref
from typing import Any

from paddlemem.core.run.records import OpWindow
from paddlemem.core.run.user_code import UserCode
from paddlemem.heap.frames import stack_of
from paddlemem.probe.paddle.allocator import Allocator
from paddlemem.probe.paddle.ops import from_counter
from paddlemem.probe.paddle.ops.from_trace import TraceReader
from paddlemem.probe.paddle.ops.inventory import Inventory
from paddlemem.probe.paddle.ops.marks import Mark, Marks
from paddlemem.probe.paddle.ops.op_log import OpLog
from paddlemem.probe.paddle.ops.tracer import Obstacle, Trace, Tracer
from paddlemem.probe.paddle.ops.weights import Weights

# The modules that hold each suite's training loop. Importing a suite for a model does not bring its settings.
_TRAINERS = {
    "paddleseg.core.train": "paddleseg",
    "ppdet.engine.trainer": "ppdet",
    "ppcls.engine.engine": "ppcls",
    "paddleclas.ppcls.engine.engine": "ppcls",
    "tools.program": "ppocr",
    "paddlenlp.trainer.trainer": "paddlenlp",
    "paddle.hapi.model": "hapi",
}


class Window:
    def __init__(
        self,
        paddle: Any,
        allocator: Allocator,
        tracer: Tracer,
        code: UserCode,
        optimizers: "weakref.WeakValueDictionary[int, Any]",
        start_s: float,
    ) -> None:
        self.start_s = start_s
        self.obstacle: Obstacle | None = None
        self._allocator, self._tracer, self._code = allocator, tracer, code
        self._suite = _suite_on_the_stack()
        self._thread = threading.get_native_id()
        self._place = allocator.main_place()
        self._start_bytes = allocator.levels()
        self._capacity_bytes: int | None = None
        self._inventory = Inventory(paddle, code, optimizers)
        self.marks = Marks(self._inventory, Weights(paddle), code, allocator.native_reader(self._place))

    def start(self, obstacle: Obstacle | None) -> None:
        """With an obstacle the tracer is not tried."""
        self.obstacle = "unsupported"  # should the start be interrupted
        self.obstacle = obstacle or self._tracer.start(self._allocator.paddle_places(), self._read_start)
        if self.obstacle is None:
            self._capacity_bytes = self._allocator.capacity_bytes()
        self._inventory.take_variables()

    def give_up_tracer(self, obstacle: Obstacle) -> None:
        self._tracer.abandon()
        self.obstacle = self.obstacle or obstacle

    def finish(self, end_s: float, step: int, is_evaluation: bool, is_whole: bool) -> list[OpWindow]:
        self.marks.mark()
        trace = self._tracer.stop(self._inventory.take_models) if self.obstacle is None else None
        return [
            OpWindow(
                start_s=self.start_s,
                end_s=end_s,
                step=step,
                place=place,
                is_evaluation=is_evaluation,
                is_whole=is_whole,
                obstacle=None if trace else self.obstacle or "threads",
                batch=self._inventory.batch,
                start_bytes=self._start_bytes.get(place, 0 if place != "cpu" else None),
                reserved_bytes=self._allocator.reserved_bytes(place),
                capacity_bytes=self._capacity_bytes if place == self._place else None,
                optimizer=self._inventory.optimizer_name(),
                suite=self._suite,
                trained_share=self._inventory.trained_share(),
                has_other_inputs=self._inventory.has_other_inputs,
                computed_names=self._inventory.computed_names(),
                **op_log.fields(self._code, self.marks.forward),
            )
            for place, op_log in self._op_logs(trace).items()
            if any(op.name for op in op_log.ops) and not all(block.is_older for block in op_log.blocks)
        ]

    def _read_start(self) -> None:
        self._start_bytes = self._allocator.levels()

    def _op_logs(self, trace: Trace | None) -> dict[str, OpLog]:
        inventory, forward = self._inventory, self.marks.forward
        backward = [Mark(*mark) for mark in list(self.marks.backward)]
        if trace is None:
            op_log = OpLog(inventory.called_models)
            from_counter.fill(op_log, forward, backward, [x for x in inventory.labels if x.place == self._place])
            return {self._place: op_log}
        reader = TraceReader(trace, forward, backward, self._thread)
        op_logs = {place: OpLog(inventory.called_models) for place in reader.places()}
        for place, op_log in op_logs.items():
            reader.fill(op_log, place, inventory.labels)
        return op_logs


def _suite_on_the_stack() -> str | None:
    suites = (_TRAINERS.get(str(frame.f_globals.get("__name__"))) for frame in stack_of(sys._getframe(1)))
    return next((suite for suite in suites if suite and (suite != "ppocr" or suite in sys.modules)), None)
