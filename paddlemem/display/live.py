"""Follows what the watcher renders, while the user's code keeps the main thread busy."""

import contextlib
import sys
import threading
from collections.abc import Callable

from paddlemem.display.screens import choose_screen, write_text
from paddlemem.probe.guard import Guard
from paddlemem.probe.threads import leave_signals_to_other_threads
from paddlemem.run.codec import from_json
from paddlemem.run.folder import RunFolder
from paddlemem.view.messages import Messages
from paddlemem.view.snapshot import Snapshot

_POLL_S = 0.2


class LiveView:
    def __init__(self, folder: RunFolder, view: str, note: Callable[[str, str], None]) -> None:
        self._path, self._say = folder.live_view, Messages(folder.manifest.lang)
        self._screen = choose_screen(view)
        self._guard = Guard("view", note)
        self._is_wanted = view != "none"
        self._stopping = threading.Event()
        self._thread = threading.Thread(
            target=self._guard.run, args=(self._follow,), name="paddlemem-view", daemon=True
        )

    def start(self) -> None:
        if self._is_wanted:
            self._guard.run(self._screen.open, self._say("starting"))
            self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join()
        self._screen.close()

    def show_final(self, snapshot: Callable[[], Snapshot]) -> None:
        if self._is_wanted:
            Guard("view", self._tell_fault).run(lambda: self._screen.show(snapshot(), is_final=True))

    def _tell_fault(self, reason: str, detail: str) -> None:
        with contextlib.suppress(OSError, ValueError):  # the stream may be what failed
            write_text(sys.stderr, f"paddlemem: {self._say(f'note.{reason}')} ({detail})")

    def _follow(self) -> None:
        leave_signals_to_other_threads()
        shown_at = None
        while not self._stopping.wait(_POLL_S):
            with contextlib.suppress(FileNotFoundError):
                if (written_at := self._path.stat().st_mtime_ns) != shown_at:
                    shown_at = written_at
                    self._screen.show(from_json(Snapshot, self._path.read_bytes()), is_final=False)
