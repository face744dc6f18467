"""Tells of each call, line and return in every thread."""

import sys
from collections.abc import Callable
from types import FrameType
from typing import Protocol

# Is given the frame, and whether that is about to return or yield. Returns whether it wants more from this thread.
Listener = Callable[[FrameType, bool], bool]


class Events(Protocol):
    def start(self) -> bool:
        """False if another tool has what this needs."""

    def stop(self) -> None: ...

    def is_taken(self) -> bool:
        """Whether another tool has the calling thread's events, so that the listener gets none."""

    def enter_thread(self) -> None:
        """The listener wants to hear from the calling thread again."""


def events_for(listener: Listener) -> Events:
    if sys.version_info >= (3, 12):
        from paddlemem.probe.watch.with_monitoring import MonitoringEvents

        return MonitoringEvents(listener)
    from paddlemem.probe.watch.with_tracing import TracingEvents

    return TracingEvents(listener)
