"""Keeps the end of what this process writes to its descriptors 1 and 2, where native code says why it dies."""

import contextlib
import os
import select
import stat
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import NamedTuple

from paddlemem.run.remains import OutputFile

_RELAY = str(Path(__file__).with_name("relay.py"))
# The program would have waited for a slow reader itself. Another process may keep the relay busy for good.
_LONGEST_DRAIN_S = 60.0


class _Route(NamedTuple):
    descriptors: list[int]
    source: int  # kept open here too, so that no write fails if the relay is killed
    target: int
    identity: tuple[int, int]


class OutputTail:
    """A file is read afterwards. Anything else goes through a relay, which does not depend on the watcher."""

    def __init__(self, tail_file: Path) -> None:
        self.files: list[OutputFile] = []
        self._tail_file = tail_file
        self._routes: list[_Route] = []
        self._lifeline: int | None = None
        self._busy: int | None = None
        self._lock = threading.RLock()

    def start(self) -> None:
        # One route for both keeps their order.
        streams: dict[tuple[int, int], list[int]] = {}
        for descriptor in (1, 2):
            if identity := _identity(descriptor):
                streams.setdefault(identity, []).append(descriptor)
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
                    self._routes.append(_Route(descriptors, source, os.dup(descriptors[0]), _identity(sink) or (0, 0)))
            if self._routes:
                self._tail_file.touch()
                self._start_relay()
            for route, sink in zip(self._routes, sinks, strict=True):
                for descriptor in route.descriptors:
                    os.dup2(sink, descriptor)
        finally:
            for sink in sinks:
                os.close(sink)

    def tend(self) -> None:
        """Replaces a relay that was killed, and steps aside if the real output is broken."""
        with self._lock:
            if self._lifeline is not None and _is_readable(self._lifeline):
                if os.read(self._lifeline, 1):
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
                for descriptor in [each for each in route.descriptors if _identity(each) == route.identity]:
                    os.dup2(route.target, descriptor)
            self.let_go()

    def let_go(self) -> None:
        """Also for a forked child, whose output goes on through the relay."""
        descriptors = [self._lifeline, self._busy, *(end for r in self._routes for end in (r.source, r.target))]
        self._routes, self._lifeline, self._busy = [], None, None
        for descriptor in descriptors:
            if descriptor is not None:
                with contextlib.suppress(OSError):
                    os.close(descriptor)

    def _is_relaying(self) -> bool:
        is_alive = self._lifeline is not None and not _is_readable(self._lifeline)
        waiting = [*(route.source for route in self._routes), *filter(None, [self._busy])]
        return is_alive and any(_is_readable(each, or_closed=False) for each in waiting)

    def _start_relay(self) -> None:
        earlier = (self._lifeline, self._busy)
        (self._lifeline, its_end), busy = os.pipe(), os.pipe()
        self._busy = busy[0]
        try:
            ends = [busy, *((route.source, route.target) for route in self._routes)]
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
            for descriptor in filter(None, (its_end, busy[1], *earlier)):
                os.close(descriptor)


def _identity(descriptor: int) -> tuple[int, int] | None:
    try:
        status = os.fstat(descriptor)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _is_interactive(descriptor: int) -> bool:
    """A pager or a debugger reads keys through it, and sets its modes. No one types into the terminal of `!python`."""
    return os.isatty(descriptor) and os.isatty(0) and "JPY_PARENT_PID" not in os.environ


def _is_readable(descriptor: int, or_closed: bool = True) -> bool:
    poll = select.poll()
    poll.register(descriptor, select.POLLIN)
    return any(or_closed or events & select.POLLIN for _, events in poll.poll(0))


def _terminal_like(terminal: int) -> tuple[int, int]:
    """So that colours and progress bars stay. The real terminal still turns line ends into its own."""
    import termios

    from paddlemem.probe.dying.relay import copy_window_size

    source, sink = os.openpty()
    settings = termios.tcgetattr(sink)
    settings[1] &= ~termios.OPOST
    termios.tcsetattr(sink, termios.TCSANOW, settings)
    copy_window_size(terminal, source)
    return source, sink
