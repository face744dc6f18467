"""Where paddlemem hooks into Paddle for the whole run. Checked on Paddle 2.6.2 and 3.3.1."""

import functools
import importlib
from typing import Any, Protocol

from paddlemem.core.error_boundary import ErrorBoundary
from paddlemem.core.unpatched import os
from paddlemem.probe.paddle.activity import Activity
from paddlemem.probe.paddle.wrapping import Call, Wrapper
from paddlemem.probe.patches import Patches
from paddlemem.probe.service.predictors import outside_paddles_python


class Hooks:
    """Tells `activity` what the training loop does. `Layer.__call__` is left alone: a lasting patch breaks SOT."""

    def __init__(self, paddle: Any, activity: Activity, wrapper: Wrapper) -> None:
        self._paddle, self._activity, self._wrap = paddle, activity, wrapper.wrap

    def install(self) -> None:
        paddle, activity = self._paddle, self._activity
        iterators = importlib.import_module("paddle.io.dataloader.dataloader_iter")
        self._wrap(
            paddle.base.core.eager,
            "run_backward",
            self._after_backward,
            activity.forward_ended,
            activity.count_backward,
        )
        self._wrap(paddle.base.core.eager, "run_partial_grad", lambda _: activity.gradient_taken())
        self._wrap(paddle.io.DataLoader, "__iter__", lambda call: activity.loader_started(call.result))
        self._wrap(iterators._DataLoaderIterSingleProcess, "__next__", self._after_batch, shortcut=activity.count_batch)
        self._wrap(iterators._DataLoaderIterMultiProcess, "__next__", self._after_batch, shortcut=activity.count_batch)
        self._wrap(paddle.nn.Layer, "eval", lambda call: activity.evaluation_mode(id(call.args[0])))
        self._wrap(paddle.nn.Layer, "train", lambda call: activity.training_mode(id(call.args[0])))
        for module in (paddle, paddle.jit, paddle.static):
            self._wrap(module, "save", lambda call: activity.saved(call.started_s), activity.save_starting)
        self._wrap(paddle.static.Executor, "run", self._after_executor)
        self._wrap(paddle.inference.Predictor, "run", self._after_predictor, through=outside_paddles_python)
        self._wrap(paddle.optimizer.Optimizer, "__init__", self._after_new_optimizer)
        self._wrap_optimizers()

    def _wrap_optimizers(self) -> None:
        classes = [self._paddle.optimizer.Optimizer]
        for optimizer in classes:
            classes += optimizer.__subclasses__()
            # `_apply_optimize` catches a `step` that was bound before the patch.
            for name in vars(optimizer).keys() & {"step", "minimize", "_apply_optimize"}:
                if callable(vars(optimizer)[name]):
                    self._wrap(optimizer, name, self._after_update, shortcut=self._activity.count_update)

    def _after_new_optimizer(self, call: Call) -> None:
        self._activity.optimizers[id(call.args[0])] = call.args[0]
        self._wrap_optimizers()

    def _after_backward(self, call: Call) -> None:
        self._activity.backward_ended(call.started_s)

    def _after_batch(self, call: Call) -> None:
        self._activity.batch_fetched(id(call.args[0]), call.started_s, self._paddle.is_grad_enabled())

    def _after_update(self, call: Call) -> None:
        if self._paddle.in_dynamic_mode():  # a static `minimize` only builds the graph
            self._activity.updated(call.args[0], call.started_s)

    def _after_predictor(self, call: Call) -> None:
        self._activity.predictors.ran(call.args[0])
        self._activity.ran("forward", call.started_s)

    def _after_executor(self, call: Call) -> None:
        is_startup = is_startup_run(call.args, call.kwargs) and self._activity.step_source != "run"
        program = call.args[1] if len(call.args) > 1 else call.kwargs.get("program")
        if not is_startup or self._activity.is_repeat(id(program)):
            self._activity.ran("program", call.started_s)


def is_startup_run(args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """Whether a call of `Executor.run` feeds and fetches nothing."""
    return all(given is None for given in (*args[2:4], kwargs.get("feed"), kwargs.get("fetch_list")))


def rank_in_job() -> tuple[int, int] | None:
    """This process's rank and the number of ranks, as Paddle's launchers set them."""
    rank, world_size = os.environ.get("PADDLE_TRAINER_ID", ""), os.environ.get("PADDLE_TRAINERS_NUM", "")
    return (int(rank), int(world_size)) if rank.isdecimal() and world_size.isdecimal() and int(world_size) > 1 else None


class LoaderListener(Protocol):
    def batch_starting(self, worker: int, indices: object) -> None: ...
    def batch_made(self, worker: int, roots: dict[str, object]) -> None: ...
    def batch_failed(self, error: Exception, in_worker: bool) -> None: ...


def hook_loaders(paddle: Any, patches: Patches, boundary: ErrorBoundary, listener: LoaderListener) -> None:
    """Forked workers inherit this patch. No compiler ever meets a fetcher, so it needs no `Wrapper`."""

    def make(original: Any) -> Any:
        @functools.wraps(original)
        def paddlemem_hook(fetcher: object, *args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            if worker := paddle.io.get_worker_info():
                boundary.run(listener.batch_starting, worker.id, args[0] if args else None)
            try:
                batch = original(fetcher, *args, **kwargs)
            except StopIteration:
                raise
            except Exception as error:
                boundary.run(listener.batch_failed, error, bool(worker))
                raise
            if worker:
                roots = {name: vars(fetcher).get(name) for name in ("dataset", "collate_fn", "dataset_iter")}
                boundary.run(listener.batch_made, worker.id, roots)
            return batch

        return paddlemem_hook

    fetchers = importlib.import_module("paddle.io.dataloader.fetcher")
    for fetcher in (fetchers._MapDatasetFetcher, fetchers._IterableDatasetFetcher):
        patches.replace(fetcher, "fetch", make)
