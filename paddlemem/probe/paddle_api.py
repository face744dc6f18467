"""What paddlemem reads from Paddle, and where it hooks in. Checked on Paddle 2.6.2 and 3.3.1."""

import importlib
import os
import time
from collections.abc import Callable
from typing import Any

from paddlemem.probe.activity import Activity
from paddlemem.probe.wrapping import Call, Wrapper
from paddlemem.run.records import DeviceCounters

_DEVICE_SLOTS = 16
_DEVICE_SEARCH_INTERVAL_S = 0.25


class AllocatorCounters:
    """Reads through `core`, which makes no CUDA call, unlike the public wrappers."""

    def __init__(self, paddle: Any) -> None:
        self._core = paddle.base.core
        # Paddle 2 drops a thread's count when the thread ends, so its host figure drifts.
        self._host_is_sound = not paddle.__version__.startswith("2.")
        self._in_use: set[int] = set()
        self._next_search = 0.0

    def tensor_bytes(self) -> int | None:
        allocated = int(self._core.host_memory_stat_current_value("Allocated", 0))
        return allocated if self._host_is_sound and allocated >= 0 else None

    def devices(self) -> tuple[DeviceCounters, ...]:
        read = self._core.device_memory_stat_current_value
        if time.monotonic() >= self._next_search:
            self._next_search = time.monotonic() + _DEVICE_SEARCH_INTERVAL_S
            self._in_use |= {slot for slot in range(_DEVICE_SLOTS) if read("Allocated", slot) or read("Reserved", slot)}
        return tuple(DeviceCounters(i, read("Allocated", i), read("Reserved", i)) for i in sorted(self._in_use))


class Hooks:
    """Tells `activity` what the training loop does. `Layer.__call__` is left alone: a patch there breaks SOT."""

    def __init__(self, paddle: Any, activity: Activity, wrapper: Wrapper) -> None:
        self._paddle, self._activity, self._wrap = paddle, activity, wrapper.wrap

    def install(self) -> None:
        paddle, activity = self._paddle, self._activity
        iterators = importlib.import_module("paddle.io.dataloader.dataloader_iter")
        self._wrap(paddle.base.core.eager, "run_backward", self._after_backward, activity.forward_ended)
        self._wrap(paddle.io.DataLoader, "__iter__", lambda call: activity.loader_started(id(call.result)))
        self._wrap(iterators._DataLoaderIterSingleProcess, "__next__", self._after_batch)
        self._wrap(iterators._DataLoaderIterMultiProcess, "__next__", self._after_batch)
        self._wrap(paddle.nn.Layer, "eval", lambda call: activity.evaluation_mode(id(call.args[0])))
        self._wrap(paddle.nn.Layer, "train", lambda call: activity.training_mode(id(call.args[0])))
        for module in (paddle, paddle.jit, paddle.static):
            self._wrap(module, "save", lambda call: activity.saved(call.started_s), activity.save_starting)
        self._wrap(paddle.static.Executor, "run", self._after_executor)
        self._wrap(paddle.inference.Predictor, "run", lambda call: activity.ran("forward", call.started_s))
        self._wrap(paddle.optimizer.Optimizer, "__init__", lambda call: self._wrap_optimizers())
        self._wrap_optimizers()

    def _wrap_optimizers(self) -> None:
        classes = [self._paddle.optimizer.Optimizer]
        for optimizer in classes:
            classes += optimizer.__subclasses__()
            # `_apply_optimize` catches a `step` that was bound before the patch.
            for name in vars(optimizer).keys() & {"step", "minimize", "_apply_optimize"}:
                if callable(vars(optimizer)[name]):
                    self._wrap(optimizer, name, self._after_update)

    def _after_backward(self, call: Call) -> None:
        self._activity.backward_ended(call.started_s)

    def _after_batch(self, call: Call) -> None:
        self._activity.batch_fetched(id(call.args[0]), call.started_s, self._paddle.is_grad_enabled())

    def _after_update(self, call: Call) -> None:
        if self._paddle.in_dynamic_mode():  # a static `minimize` only builds the graph
            self._activity.updated(call.args[0], call.started_s)

    def _after_executor(self, call: Call) -> None:
        inputs_and_outputs = (*call.args[2:4], call.kwargs.get("feed"), call.kwargs.get("fetch_list"))
        is_startup = all(given is None for given in inputs_and_outputs) and self._activity.step_source != "run"
        program = call.args[1] if len(call.args) > 1 else call.kwargs.get("program")
        if not is_startup or self._activity.is_repeat(id(program)):
            self._activity.ran("program", call.started_s)


def rank_in_job() -> tuple[int, int] | None:
    """This process's rank and the number of ranks, as Paddle's launchers set them."""
    rank, world_size = os.environ.get("PADDLE_TRAINER_ID", ""), os.environ.get("PADDLE_TRAINERS_NUM", "")
    return (int(rank), int(world_size)) if rank.isdecimal() and world_size.isdecimal() and int(world_size) > 1 else None


def hook_workers(paddle: Any, wrapper: Wrapper, batch_made: Callable[[int, dict[str, object]], None]) -> None:
    """Forked workers inherit this patch. `batch_made` gets the worker's number, and what makes its batches."""

    def after_fetch(call: Call) -> None:
        if worker := paddle.io.get_worker_info():
            parts = vars(call.args[0])
            batch_made(worker.id, {name: parts.get(name) for name in ("dataset", "collate_fn", "dataset_iter")})

    fetchers = importlib.import_module("paddle.io.dataloader.fetcher")
    for fetcher in (fetchers._MapDatasetFetcher, fetchers._IterableDatasetFetcher):
        wrapper.wrap(fetcher, "fetch", after_fetch)
