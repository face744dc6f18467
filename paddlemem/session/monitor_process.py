"""The monitor, as the process that starts it sees it."""

import contextlib
import os
import signal
import subprocess
import time
from typing import ClassVar

from paddlemem.core import files, standby
from paddlemem.core.run import owner
from paddlemem.core.run.folder import RunFolder
from paddlemem.core.spawn import spawn, unprofiled_environment

_POLL_S = 0.01


class MonitorProcess:
    _latest: ClassVar["MonitorProcess | None"] = None

    def __init__(self, folder: RunFolder, root_pid: int | None) -> None:
        """`wait_for_first_sample` must follow. A root that is yet to be started is named to `follow`."""
        self._folder, self._pids, self._is_done = folder, (os.getpid(), root_pid), False
        self._child: subprocess.Popen[bytes]
        self._detached = ""  # its name, if it has left this process's children
        latest, MonitorProcess._latest = MonitorProcess._latest, None
        if latest and self._takes_over(latest):
            self._child, self._detached = latest._child, latest._detached
        else:
            self._child = spawn("paddlemem.monitor.loop", folder, os.getpid(), root_pid or "")
            if root_pid and self._child.stdin:
                self._child.stdin.close()

    def wait_for_first_sample(self) -> None:
        if self._child.stdout and not self._child.stdout.closed:
            with self._child.stdout as ready:
                self._detached = ready.read().decode().partition("detached ")[2].strip()
            if self._detached:
                self._child.wait()
        if self._detached and self._folder.manifest.kernel:
            MonitorProcess._latest = self

    def _takes_over(self, latest: "MonitorProcess") -> bool:
        if latest.is_running or latest._pids != self._pids:
            return False
        has_taken = False
        try:
            has_taken = standby.hand_over(latest._detached, self._folder.path, unprofiled_environment())
        finally:
            if not has_taken:  # or it might yet, beside a new one
                latest.kill()
        return has_taken

    @property
    def pid(self) -> int:
        return owner.pid_of(self._detached) if self._detached else self._child.pid

    @property
    def is_running(self) -> bool:
        """For this run. A kernel's monitor stays for the next, which may have a folder of the same name."""
        if self._detached and self._folder.manifest.kernel and not files.exists(self._folder.scratch):
            self._is_done = True
        return not self._is_done and self._is_alive

    @property
    def _is_alive(self) -> bool:
        return not owner.is_gone(self._detached) if self._detached else self._child.poll() is None

    def follow(self, root_pid: int) -> None:
        if self._child.stdin:
            with contextlib.suppress(OSError), self._child.stdin as orders:
                orders.write(b"%d\n" % root_pid)

    def wait(self, seconds: float) -> bool:
        """Returns whether it has finished."""
        until = time.monotonic() + seconds
        while self.is_running and time.monotonic() < until:
            time.sleep(_POLL_S)
        return not self.is_running

    def kill(self) -> None:
        if not self._detached:
            self._child.kill()
        elif self._is_alive:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)
        self.wait(1.0)
