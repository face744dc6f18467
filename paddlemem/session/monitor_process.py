"""The monitor, as the process that starts it sees it."""

import contextlib
import os
import signal
import time

from paddlemem.core.run import owner
from paddlemem.core.run.folder import RunFolder
from paddlemem.core.spawn import spawn

_POLL_S = 0.01


class MonitorProcess:
    def __init__(self, folder: RunFolder, root_pid: int | None) -> None:
        """Returns after its first sample. A root that is yet to be started is named to `follow`."""
        self._child = child = spawn("paddlemem.monitor.loop", folder, os.getpid(), root_pid or "")
        self._detached = ""  # its name, if it has left this process's children
        if root_pid and child.stdin:
            child.stdin.close()
        if child.stdout:
            with child.stdout as ready:
                self._detached = ready.read().decode().partition("detached ")[2].strip()
        if self._detached:
            child.wait()

    @property
    def pid(self) -> int:
        return owner.pid_of(self._detached) if self._detached else self._child.pid

    @property
    def is_running(self) -> bool:
        return not owner.is_gone(self._detached) if self._detached else self._child.poll() is None

    def follow(self, root_pid: int) -> None:
        if self._child.stdin:
            with contextlib.suppress(OSError), self._child.stdin as orders:
                orders.write(b"%d\n" % root_pid)

    def wait(self, seconds: float) -> bool:
        """Returns whether it has ended."""
        until = time.monotonic() + seconds
        while self.is_running and time.monotonic() < until:
            time.sleep(_POLL_S)
        return not self.is_running

    def kill(self) -> None:
        if not self._detached:
            self._child.kill()
        elif self.is_running:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)
        self.wait(1.0)
