"""Keeps the end of what this process writes to its descriptors 1 and 2, where native code says why it dies."""

import select
import stat
import subprocess
import sys
import threading
from pathlib import Path
from typing import NamedTuple

from paddlemem.core.descriptors import Descriptor, identity
from paddlemem.core.run.crash_files import OutputFile
from paddlemem.core.spawn import hidden_from_debugger
from paddlemem.core.unpatched import os, time

_RELAY = str(Path(__file__).with_name("relay.py"))
# The program would have waited for a slow reader itself. Another process may keep the relay busy for good.
_LONGEST_DRAIN_S = 60.0


class _Route(NamedTuple):
    descriptors: list[int]
    source: Descriptor  # kept open here too, so that no write fails if the relay is killed
    target: Descriptor
    identity: tuple[int, int]


class OutputTail:
    """A file is read afterwards. Anything else goes through a relay, which does not depend on the monitor."""

    def __init__(self, tail_file: Path) -> None:
        self.files: list[OutputFile] = []
        self._tail_file = tail_file
        self._routes: list[_Route] = []
        self._status_pipe: Descriptor | None = None
        self._busy: Descriptor | None = None
        self._lock = threading.RLock()

    def start(self) -> None:
        # One route for both keeps their order.
        streams: dict[tuple[int, int], list[int]] = {}
        for descriptor in (1, 2):
            if stream := identity(descriptor):
                streams.setdefault(stream, []).append(descriptor)
        sinks = []
        try:
            for descriptors in streams.values():
                status = os.fstat(descriptors[0])
                path = os.path.realpath(f"/dev/fd/{descriptors[0]}")
                if stat.S_ISREG(status.st_mode) and os.access(path, os.R_OK):
                    self.files.append(OutputFile(path, status.st_size))
                elif not _is_interactive(descriptors[0]):
                    source, sink = _terminal_like(descriptors[0]) if os.isatty(descriptors[0]) else os.pipe()
                    sinks.append(sink)
                    ends = Descriptor(source), Descriptor(os.dup(descriptors[0]))
                    self._routes.append(_Route(descriptors, *ends, identity(sink) or (0, 0)))
            if self._routes:
                self._tail_file.touch()
                self._start_relay()
            for route, sink in zip(self._routes, sinks, strict=True):
                for descriptor in route.descriptors:
                    os.dup2(sink, descriptor)
        finally:
            for sink in sinks:
                os.close(sink)

    def check_relay(self) -> None:
        """Replaces a relay that was killed, and restores the descriptors if the real output is broken."""
        with self._lock:
            if self._status_pipe and _is_readable(self._status_pipe):
                if os.read(self._status_pipe.number, 1) or not all(each.is_intact for each in self._ends()):
                    self.stop()
                    return
                try:
                    self._start_relay()
                except BaseException:
                    self.stop()
                    raise

    def stop(self) -> None:
        with self._lock:
            deadline = time.monotonic() + _LONGEST_DRAIN_S
            while self._is_relaying() and time.monotonic() < deadline:
                time.sleep(0.002)
            for route in self._routes:
                # The user's code may have redirected it again, and that stays.
                for descriptor in [each for each in route.descriptors if identity(each) == route.identity]:
                    if route.target.is_intact:
                        os.dup2(route.target.number, descriptor)
            self.close_descriptors()

    def close_descriptors(self) -> None:
        """Also for a forked child, whose output goes on through the relay."""
        descriptors = [self._status_pipe, self._busy, *self._ends()]
        self._routes, self._status_pipe, self._busy = [], None, None
        for descriptor in filter(None, descriptors):
            descriptor.close()

    def _ends(self) -> list[Descriptor]:
        return [end for route in self._routes for end in (route.source, route.target)]

    def _is_relaying(self) -> bool:
        is_alive = self._status_pipe is not None and not _is_readable(self._status_pipe)
        waiting = [*(route.source for route in self._routes), *filter(None, [self._busy])]
        return is_alive and any(_is_readable(each, or_closed=False) for each in waiting)

    def _start_relay(self) -> None:
        earlier = (self._status_pipe, self._busy)
        self._status_pipe, its_status, self._busy, its_busy = map(Descriptor, (*os.pipe(), *os.pipe()))
        try:
            its_end, pairs = its_status.number, [(self._busy, its_busy), *((r.source, r.target) for r in self._routes)]
            ends = [(first.number, second.number) for first, second in pairs]
            with hidden_from_debugger():
                subprocess.run(
                    [sys.executable, "-I", "-S", _RELAY, self._tail_file, str(its_end), *(f"{a}:{b}" for a, b in ends)],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    pass_fds=[its_end, *(end for pair in ends for end in pair)],
                    start_new_session=True,
                    check=True,
                )
        finally:
            for descriptor in filter(None, (its_status, its_busy, *earlier)):
                descriptor.close()


def _is_interactive(descriptor: int) -> bool:
    """A pager or a debugger reads keys through it, and sets its modes. No one types into the terminal of `!python`."""
    return os.isatty(descriptor) and os.isatty(0) and "JPY_PARENT_PID" not in os.environ


def _is_readable(descriptor: Descriptor, or_closed: bool = True) -> bool:
    if not descriptor.is_intact:
        return False
    poll = select.poll()
    poll.register(descriptor.number, select.POLLIN)
    return any(or_closed or events & select.POLLIN for _, events in poll.poll(0))


def _terminal_like(terminal: int) -> tuple[int, int]:
    """So that colours and progress bars stay. The real terminal still turns line ends into its own."""
    import termios

    from paddlemem.probe.crash.relay import copy_window_size

    source, sink = os.openpty()
    settings = termios.tcgetattr(sink)
    settings[1] &= ~termios.OPOST
    termios.tcsetattr(sink, termios.TCSANOW, settings)
    copy_window_size(terminal, source)
    return source, sink
