"""A clock that moves only when a test says so, and a run folder that goes by it."""

import dataclasses
import threading
import time

from paddlemem.core.clock import Clock
from paddlemem.core.run.folder import RunFolder
from paddlemem.core.run.records import FORMAT, Manifest

_POLL_S = 0.005


class ManualClock(Clock):
    """Threads that sleep on it are woken one at a time, in order, as `advance` passes their time."""

    def __init__(self):
        super().__init__(0.0, lambda: self._at_s)
        self._at_s = 0.0
        self._driver = threading.current_thread()
        self._sleepers = {}  # by thread: when it wakes, and the event that wakes it

    def advance(self, seconds):
        """Returns when each thread that it woke is asleep again, or has ended."""
        end_s = self._at_s + seconds
        while due := [(wake_s, t) for t, (wake_s, _) in self._sleepers.copy().items() if wake_s <= end_s]:
            self._at_s, thread = min(due, key=lambda pair: pair[0])
            if sleeper := self._sleepers.pop(thread, None):
                sleeper[1].set()
                while thread.is_alive() and thread not in self._sleepers:
                    time.sleep(_POLL_S / 50)
        self._at_s = end_s

    @property
    def sleeping_threads(self):
        return len(self._sleepers)

    def sleep(self, seconds):
        self.wait(threading.Event(), seconds)

    def wait(self, event, seconds):
        thread, woken = threading.current_thread(), threading.Event()
        if thread is self._driver:
            self.advance(seconds)
        elif not event.is_set():
            self._sleepers[thread] = (self._at_s + seconds, woken)
            while not (woken.wait(_POLL_S) or event.is_set()):
                pass
            self._sleepers.pop(thread, None)
        return event.is_set()


def folder_with_manual_clock(**settings):
    """Makes the run folder `run`. `settings` are fields of its manifest. Tracers and heap snapshots are off."""
    manifest = Manifest(FORMAT, "train", (), time.time(), 0.0, "", {}, None, "en", lines=False, share=False)
    manifest = dataclasses.replace(manifest, **{"holders": False, "ops": False, "tail": False, **settings})
    return dataclasses.replace(RunFolder.create("run", manifest), clock=ManualClock())
