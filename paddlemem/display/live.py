"""Follows what the watcher renders, while the user's code keeps the main thread busy."""

import contextlib
import sys
import threading
from collections.abc import Callable

from paddlemem.display.screens import choose_screen, write_text
from paddlemem.pace import Poll
from paddlemem.probe.guard import Guard
from paddlemem.probe.probe import Probe
from paddlemem.probe.threads import leave_signals_to_other_threads
from paddlemem.run.codec import from_json
from paddlemem.run.folder import RunFolder
from paddlemem.run.reader import RunReader
from paddlemem.view.messages import Messages
from paddlemem.view.snapshot import Snapshot

_POLL = Poll(0.2, 0.5)


class LiveView:
    def __init__(self, folder: RunFolder, view: str, note: Callable[[str, str], None]) -> None:
        self._folder = folder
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

    def show_result(self, render_here: Callable[[], Snapshot]) -> None:
        """`render_here` is for when the watcher could not render it."""
        rendered = self._read()
        with contextlib.suppress(OSError):
            self._path.unlink()
        if self._is_wanted:
            guard = Guard("view", self.tell_fault)
            if snapshot := rendered if rendered and rendered.is_final else guard.run(render_here):
                guard.run(self._screen.show_last, snapshot)

    def warn_of_crowding(self) -> None:
        """At once, since the run may be dead of it before the first view."""
        run = RunReader(self._folder).read()
        if self._is_wanted and run.cards:
            from paddlemem.analysis.devices import crowding
            from paddlemem.analysis.privacy import presentable
            from paddlemem.view.tenant_words import crowding_warning

            if found := crowding(presentable(run, run.manifest.share)):
                write_text(sys.stderr, f"paddlemem: {crowding_warning(found, self._say)}")

    def tell_fault(self, reason: str, detail: str) -> None:
        with contextlib.suppress(OSError, ValueError):  # the stream may be what failed
            write_text(sys.stderr, f"paddlemem: {self._say(f'note.{reason}')} ({detail})")

    def _follow(self) -> None:
        leave_signals_to_other_threads()
        shown = None
        while not self._stopping.wait(_POLL.wait_s(self._folder.now_s())):
            with Probe.active.parts.stopwatch.in_background() if Probe.active else contextlib.nullcontext():
                version = self._version()
                if version != shown and (snapshot := self._read()) and not snapshot.is_final:
                    shown = version
                    self._screen.update(snapshot)

    def _version(self) -> object:
        try:
            status = self._path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns

    def _read(self) -> Snapshot | None:
        try:
            return from_json(Snapshot, self._path.read_bytes())
        except (OSError, ValueError):
            return None
