"""A process that paddlemem did not start, and so cannot wait for."""

import contextlib
import itertools
import os
import select
import struct
import time
from collections.abc import Mapping
from pathlib import PurePath

import psutil

from paddlemem.core.errors import PaddlememError
from paddlemem.system.process_tree import ProcessHandle, uncollected_exit_code

# From Linux 6.15, this request on a pidfd tells the status of a process that its parent has collected.
_PIDFD_GET_INFO, _PIDFD_INFO_EXIT = 0xC040FF0B, 1 << 3
_PIDFD_INFO = struct.Struct("Q52xi")  # what is filled in, and the status


class ExternalProcess:
    def __init__(self, pid: int, must_be_readable: bool = True) -> None:
        self._handle = ProcessHandle(pid if 0 < pid < 2**31 and pid != os.getpid() else None)
        if not (self._handle.process and self._handle.is_alive()):
            raise PaddlememError("no process has the id {pid}", pid=pid)
        self._process = self._handle.process
        try:
            if must_be_readable:
                self._process.memory_full_info()
            self.command = tuple(self._process.cmdline())
            scripts = [PurePath(word).stem for word in self.command if word.endswith(".py")]
            modules = [word for flag, word in itertools.pairwise(self.command) if flag == "-m"]
            self.name = [*scripts, *modules, self._process.name()][0]
        except psutil.AccessDenied:
            raise PaddlememError("process {pid} is another user's; watch it as that user", pid=pid) from None
        except psutil.Error:
            raise PaddlememError("no process has the id {pid}", pid=pid) from None
        self._pidfd: int | None = None
        with contextlib.suppress(OSError, AttributeError):
            self._pidfd = os.pidfd_open(pid)

    def has_ended_within(self, seconds: float) -> bool:
        if self._pidfd is not None:
            return bool(select.select([self._pidfd], [], [], seconds)[0])
        time.sleep(seconds)
        return not self._handle.is_alive()

    def exit_code(self) -> int | None:
        """Minus the signal's number if one killed it. None if the kernel no longer tells."""
        code = uncollected_exit_code(self._process)
        if code is None and self._pidfd is not None:
            with contextlib.suppress(OSError, ImportError):
                import fcntl

                answer = fcntl.ioctl(self._pidfd, _PIDFD_GET_INFO, _PIDFD_INFO.pack(_PIDFD_INFO_EXIT, 0))
                filled, status = _PIDFD_INFO.unpack(answer)
                return os.waitstatus_to_exitcode(status) if filled & _PIDFD_INFO_EXIT else None
        return code

    def close(self) -> None:
        if self._pidfd is not None:
            os.close(self._pidfd)


def environment_of(pid: int) -> Mapping[str, str]:
    """As it was when the process began."""
    with contextlib.suppress(psutil.Error):
        return psutil.Process(pid).environ()
    return {}
