"""Passes a process's output on unchanged, and keeps its end in a file. Run as a script, with no imports of ours.

relay.py TAIL_FILE STATUS_PIPE BUSY_IN:BUSY_OUT SOURCE:TARGET...
"""

import collections
import contextlib
import fcntl
import os
import select
import signal
import sys
import termios
import threading
import time

_TAIL_BYTES = 2**16
# Older output is no part of a crash, and could be mistaken for it.
_TAIL_S = 15.0
_SAVE_INTERVAL_S = 0.1
_SILENCE_WHEN_BROKEN_S = 1.0


class Relay:
    def __init__(self, tail_file: str, status_pipe: int, busy: tuple[int, int]) -> None:
        """The pipe `busy` holds a byte for as long as some output is here and not yet passed on."""
        self._tail_file, self._status_pipe, self._busy = tail_file, status_pipe, busy
        self._chunks: collections.deque[tuple[float, bytes]] = collections.deque()
        self._size_bytes = 0
        self._lock, self._changed = threading.Lock(), threading.Event()
        self._is_over = False

    def run(self, routes: list[tuple[int, int]]) -> None:
        """The tail is saved by a thread of its own, so that a slow disk never holds the output up."""
        saver = threading.Thread(target=self._save_until_over)
        copiers = [threading.Thread(target=self._copy, args=route) for route in routes]
        for thread in (saver, *copiers):
            thread.start()
        for thread in copiers:
            thread.join()
        os.close(self._status_pipe)
        self._is_over = True
        self._changed.set()
        saver.join()

    def _copy(self, source: int, target: int) -> None:
        is_broken, is_terminal = False, os.isatty(target)
        while True:
            if is_terminal:
                copy_window_size(target, source)
            if not select.select([source], [], [], _SILENCE_WHEN_BROKEN_S if is_broken or is_terminal else None)[0]:
                if is_broken:
                    break
                continue
            os.write(self._busy[1], b"x")
            if data := _read(source):
                self._keep(data)
                if not is_broken and not _write(target, data):
                    is_broken = True
                    _write(self._status_pipe, b"x")  # so that the program meets the broken stream itself
            os.read(self._busy[0], 1)
            if not data:
                break
        os.close(target)

    def _keep(self, data: bytes) -> None:
        with self._lock:
            chunks, now = self._chunks, time.monotonic()
            chunks.append((now, data))
            self._size_bytes += len(data)
            while self._size_bytes - len(chunks[0][1]) >= _TAIL_BYTES or now - chunks[0][0] > _TAIL_S:
                self._size_bytes -= len(chunks.popleft()[1])
        self._changed.set()

    def _save_until_over(self) -> None:
        is_last = False
        while not is_last:
            self._changed.wait()
            self._changed.clear()
            is_last = self._is_over
            with self._lock:
                tail = b"".join(data for _, data in self._chunks)
            with contextlib.suppress(OSError), open(self._tail_file, "r+b") as file:
                file.write(tail)
                file.truncate()
            time.sleep(0 if is_last else _SAVE_INTERVAL_S)


def copy_window_size(source: int, target: int) -> None:
    with contextlib.suppress(OSError):
        fcntl.ioctl(target, termios.TIOCSWINSZ, fcntl.ioctl(source, termios.TIOCGWINSZ, bytes(8)))


def _read(source: int) -> bytes:
    try:
        return os.read(source, 2**16)
    except OSError:  # how a terminal ends
        return b""


def _write(target: int, data: bytes) -> bool:
    while data:
        try:
            data = data[os.write(target, data) :]
        except BlockingIOError:
            select.select([], [target], [])
        except OSError:
            return False
    return True


def main(tail_file: str, status_pipe: str, *pairs: str) -> None:
    # It ends when the last writer does. Whatever stops the program must not lose its last output.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGTTOU):
        signal.signal(number, signal.SIG_IGN)
    # No child of the program, which may wait for all of those.
    if not os.fork():
        busy, *routes = [(int(a), int(b)) for a, b in (pair.split(":") for pair in pairs)]
        Relay(tail_file, int(status_pipe), busy).run(routes)


if __name__ == "__main__":
    main(*sys.argv[1:])
