"""Counts the requests that a web framework serves."""

import contextvars
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from paddlemem.core.error_boundary import ErrorBoundary
from paddlemem.probe.patches import Patches

# By module. Each is looked up anew for every request, so a server that is already running gets the patch too.
_HANDLERS = {
    "flask.app": ("Flask", "full_dispatch_request"),
    "starlette.middleware.errors": ("ServerErrorMiddleware", "__call__"),  # and so FastAPI
    "django.core.handlers.base": ("BaseHandler", "get_response", "get_response_async"),
    "tornado.web": ("RequestHandler", "_execute"),
    "http.server": ("BaseHTTPRequestHandler", "handle_one_request"),
}
# Requests stay the steps until the runs outside them are this many times those inside, and this many more.
_OUTSIDE_RATIO, _OUTSIDE_RUNS = 2, 10


@dataclass(eq=False)
class _Request:
    has_run_a_model: bool = False
    is_over: bool = False  # a task that it started still has it in its context


_current = contextvars.ContextVar[_Request | None]("paddlemem_request", default=None)


class Requests:
    """Once a Predictor or an Executor has run, only requests that run one count, so that health checks do not."""

    def __init__(self, served: Callable[[], None]) -> None:
        self.are_the_steps = True  # or else the runs are
        self._served = served
        self._runs_inside = self._runs_outside = 0
        self._waiting: dict[_Request, None] = {}  # oldest first; each may have handed its work to another thread

    @property
    def has_seen_a_run(self) -> bool:
        return bool(self._runs_inside or self._runs_outside)

    def install(self, patches: Patches, boundary: ErrorBoundary) -> None:
        def patch(owner: str, methods: list[str], module: ModuleType) -> None:
            # This one's handler also spans the wait on a connection that is kept alive.
            may_be_idle = module.__name__ == "http.server"
            for name in vars(cls := vars(module).get(owner, object)).keys() & methods:
                patches.replace(cls, name, lambda original: self._hook(original, boundary, may_be_idle))

        for module, (owner, *methods) in _HANDLERS.items():
            patches.when_imported(module, functools.partial(patch, owner, methods))

    def model_ran(self) -> None:
        if request := self._request_of_this_run():
            request.has_run_a_model = True
            if not self._runs_inside:
                self._runs_outside = 0  # those were the warm-up
            self._runs_inside += 1
        else:
            self._runs_outside += 1
        # The two limits differ, so that the unit does not change back and forth.
        if self._runs_inside >= self._runs_outside:
            self.are_the_steps = True
        elif not self._runs_inside or self._runs_outside > _OUTSIDE_RATIO * self._runs_inside + _OUTSIDE_RUNS:
            self.are_the_steps = False

    def _request_of_this_run(self) -> _Request | None:
        """A thread pool or a queue does not pass the context on."""
        if (request := _current.get()) and not request.is_over:
            return request
        return min(list(self._waiting), key=lambda each: each.has_run_a_model, default=None)

    def _hook(self, original: Callable[..., Any], boundary: ErrorBoundary, may_be_idle: bool) -> object:
        if inspect.iscoroutinefunction(original):

            async def paddlemem_hook(*args: Any, **kwargs: Any) -> Any:
                __tracebackhide__ = True
                request = self._begin(args, may_be_idle)
                try:
                    return await original(*args, **kwargs)
                finally:
                    boundary.run(self._end, request)
        else:

            def paddlemem_hook(*args: Any, **kwargs: Any) -> Any:  # type: ignore[misc]
                __tracebackhide__ = True
                request = self._begin(args, may_be_idle)
                try:
                    return original(*args, **kwargs)
                finally:
                    boundary.run(self._end, request)

        return functools.wraps(original)(paddlemem_hook)

    def _begin(self, args: tuple[Any, ...], may_be_idle: bool) -> _Request | None:
        """None within another's hook, and for an ASGI scope that lasts: the application's own life, or a WebSocket."""
        outer, scope = _current.get(), args[1] if len(args) > 1 else None
        if type(scope) is dict and scope.get("type") != "http":
            return None
        is_outermost = outer is None or outer.is_over
        _current.set(request := outer if outer and not is_outermost else _Request())
        if not may_be_idle:
            self._waiting[request] = None
        return request if is_outermost else None

    def _end(self, request: _Request | None) -> None:
        if request:
            request.is_over = True
            self._waiting.pop(request, None)
            if self.are_the_steps and (request.has_run_a_model or not self.has_seen_a_run):
                self._served()
