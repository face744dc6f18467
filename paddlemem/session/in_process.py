"""A recording of the process that starts it, as under the magics and `profile()`."""

import atexit
import os
from typing import ClassVar

from paddlemem.core.environment import environment_for, python_path_without_boot
from paddlemem.core.error_boundary import ErrorBoundary
from paddlemem.core.errors import PaddlememError
from paddlemem.core.options import Options
from paddlemem.core.run.records import How
from paddlemem.probe.probe import Probe
from paddlemem.session.notebook import cell_sources
from paddlemem.session.profile import Profile
from paddlemem.session.session import Session


class InProcessSession(Session):
    active: ClassVar["InProcessSession | None"] = None
    latest: ClassVar[Profile | None] = None

    def __init__(self, options: Options, default_name: str) -> None:
        self.require_none()
        super().__init__(options, default_name)
        self._pid: int = os.getpid()
        self._probe: Probe | None = None
        self._environment: dict[str, tuple[str | None, str]] = {}

    @classmethod
    def require_none(cls) -> None:
        if cls.active and cls.active._pid == os.getpid():
            raise PaddlememError("a profile is already running in this process; in a notebook, %paddlemem stop ends it")

    def start(self) -> None:
        InProcessSession.active, InProcessSession.latest = self, self.profile
        atexit.register(self._leave)
        try:
            self.start_monitoring(self._pid)
            for name, value in environment_for(self.folder).items():
                self._environment[name] = (os.environ.get(name), value)
                os.environ[name] = value
            if Probe.active:
                Probe.active.stop()  # an outer run's, which makes way for the one that was asked for here
            self._probe = Probe(self.folder, "main", cell_sources)
            ErrorBoundary("readings", self.note).run(self._probe.start)
            self.warn_if_gpu_is_occupied()
        except KeyboardInterrupt as interrupt:
            self.stop(interrupt)
            raise

    def set_idle(self, is_idle: bool) -> None:
        if self._probe:
            self._probe.set_idle(is_idle)

    def trace_throughout(self) -> None:
        """For the line of a peak that may come only once. It makes the code several times slower."""
        if self._probe and self._probe.state.windows:
            self._probe.state.windows.trace_throughout()

    def stop(self, error: BaseException | None) -> None:
        if InProcessSession.active is not self or os.getpid() != self._pid:
            return
        try:
            self._detach(error)
        except KeyboardInterrupt:
            # People press stop twice. The clean-up is short, and must not be left half done.
            self._detach(error)
            self._view.stop()
            raise
        self.finish()

    def _leave(self) -> None:
        """A kernel that is shut down while it records has not died."""
        if os.getpid() == self._pid:
            self._detach(None)

    def _detach(self, error: BaseException | None) -> None:
        if self._probe:
            if error is not None and _ending_of(error)[0] == "exception":
                self._probe.failed(error)
            self._probe.stop()
        for name, (before, ours) in self._environment.items():
            _restore_variable(name, before, ours)
        self.end(*_ending_of(error))
        InProcessSession.active = None
        atexit.unregister(self._leave)


def _restore_variable(name: str, before: str | None, ours: str) -> None:
    now = os.environ.get(name)
    if now != ours:
        # The user's code changed it meanwhile, and that change stays.
        before = python_path_without_boot() if name == "PYTHONPATH" and now else now
    if before is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = before


def _ending_of(error: BaseException | None) -> tuple[How, str]:
    if error is None or (isinstance(error, SystemExit) and not error.code):
        return "finished", ""
    if isinstance(error, KeyboardInterrupt) or type(error).__name__ == "CancelledError":
        return "interrupt", ""
    return "exception", type(error).__name__
