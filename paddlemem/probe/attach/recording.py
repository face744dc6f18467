"""Keeps an attached probe going, and takes it out again whatever becomes of the process that attached it."""

import atexit
import contextlib
import sys

from paddlemem.core import files
from paddlemem.core.error_boundary import ErrorBoundary
from paddlemem.core.run.folder import RunFolder
from paddlemem.core.run.owner import is_gone
from paddlemem.core.thresholds import USUAL_FREE_HEAP_BYTES
from paddlemem.core.unpatched import os, time
from paddlemem.core.work import WorkMeter
from paddlemem.heap import malloc
from paddlemem.probe import threads
from paddlemem.probe.probe import Probe
from paddlemem.probe.threads import Flag, OwnThread

_POLL_S = 0.2


def begin(run_path: str, until_s: float) -> str | None:
    """Returns what stands in the way, if anything."""
    if Probe.active:
        return "recording"
    if getattr(sys.modules.get("eventlet.patcher"), "already_patched", None):
        return "eventlet"
    if getattr(sys.modules.get("paddle.io.dataloader.worker"), "_worker_info", None):
        return "loader"  # it only inherited its parent's socket
    _Recording(RunFolder.open(run_path), until_s).start()
    return None


class _Recording:
    def __init__(self, folder: RunFolder, until_s: float) -> None:
        self._folder, self._until_s, self._pid = folder, until_s, os.getpid()
        self._probe = Probe(folder, "main" if self._pid == folder.manifest.watched_pid else "child")
        # Trimming at the end returns what the probe's work left free. It would also hide fragmentation that is a fault.
        libc = malloc.glibc()
        free = malloc.free_memory(libc) if libc else None
        self._trim = libc.malloc_trim if libc and free and free.trimmable_bytes < USUAL_FREE_HEAP_BYTES else None
        self._exiting, self._thread = Flag(), OwnThread("attach", self._run)

    def start(self) -> None:
        if self._is_over():
            return
        try:
            files.write_in_place(self._folder.attached_mark(self._pid), b"")
            self._probe.start()
            atexit.register(self._exit)
            self._thread.start()
        except BaseException:
            self._stop()
            raise

    def _is_over(self) -> bool:
        folder = self._folder
        is_wanted = files.exists(folder.local) and not files.exists(folder.detach_request)
        return not is_wanted or folder.now_s() >= self._until_s or is_gone(folder.manifest.owner)

    def _run(self) -> None:
        boundary = ErrorBoundary("readings", self._probe.state.note)
        boundary.run(self._wait)
        ErrorBoundary("readings", self._probe.state.note).run(self._stop)

    def _wait(self) -> None:
        meter = WorkMeter()
        while not (self._exiting.wait(_POLL_S) or self._is_over() or Probe.active is not self._probe):
            if meter.is_due(now_s := self._folder.now_s()):
                own_s = sum(thread.processor_s() for thread in list(threads.running.values()))
                if work := meter.add(now_s, time.process_time() - own_s):
                    self._probe.state.journal.add(work)

    def _stop(self) -> None:
        try:
            self._probe.stop()
            if self._trim:
                self._trim(0)
        finally:
            atexit.unregister(self._exit)
            with contextlib.suppress(OSError):
                files.remove(self._folder.attached_mark(self._pid))

    def _exit(self) -> None:
        if os.getpid() == self._pid:
            self._exiting.set()
            self._thread.join()
