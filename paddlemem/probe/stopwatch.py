"""The time that paddlemem takes from one process."""

import contextlib
from collections.abc import Callable, Iterator

from paddlemem.core.unpatched import time


class Stopwatch:
    """Each moment is counted once: a pause is taken out of the hook or the thread that it came in."""

    def __init__(self, now_s: Callable[[], float]) -> None:
        self._now_s = now_s
        self.hooks_s = self.threads_s = self.past_pauses_s = 0.0
        self._paused_at: float | None = None

    @property
    def paused_s(self) -> float:
        """With the pause that is under way."""
        paused_at = self._paused_at
        return self.past_pauses_s + (self._now_s() - paused_at if paused_at is not None else 0.0)

    @contextlib.contextmanager
    def pause(self) -> Iterator[None]:
        """The user's code stands still, as for a heap snapshot."""
        if self._paused_at is not None:
            yield
            return
        try:
            self._paused_at = self._now_s()
            yield
        finally:
            self.past_pauses_s, self._paused_at = self.paused_s, None

    @contextlib.contextmanager
    def in_background(self) -> Iterator[None]:
        """Counts the processor time of one of paddlemem's threads, for most of which it has the GIL."""
        started = time.thread_time() - self.past_pauses_s
        try:
            yield
        finally:
            self.threads_s += max(time.thread_time() - self.past_pauses_s - started, 0.0)
