"""Follows what the monitor renders, while the user's code keeps the main thread busy."""

import contextlib
import sys
from collections.abc import Callable

from paddlemem.core import files
from paddlemem.core.budget import Poll
from paddlemem.core.error_boundary import ErrorBoundary
from paddlemem.core.i18n import Phrase, Translator
from paddlemem.core.run.codec import from_json
from paddlemem.core.run.folder import RunFolder
from paddlemem.core.run.reader import RunReader
from paddlemem.core.unpatched import os
from paddlemem.probe.probe import Probe
from paddlemem.probe.threads import Flag, OwnThread
from paddlemem.render.rendered import Rendered
from paddlemem.render.words.notes import note_sentence
from paddlemem.session.live.screens import TextScreen, choose_screen, write_text

_POLL = Poll(0.2, 0.5)


class LiveView:
    def __init__(self, folder: RunFolder, view: str, note: Callable[[str, str], None]) -> None:
        self._folder = folder
        self._path, self._say = folder.live_view, Translator(folder.manifest.lang)
        self._screen = choose_screen(view, folder.manifest.started_unix_s)
        self._boundary = ErrorBoundary("view", note)
        self._is_wanted = view != "none"
        self._stopping = Flag()
        self._thread = OwnThread("view", lambda: self._boundary.run(self._follow))
        self._told: set[str] = set()

    def start(self) -> None:
        if self._is_wanted:
            self._boundary.run(self._screen.open, self._say("Starting to record…"))
            self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()
        self._screen.close()

    def show_result(self, render_here: Callable[[], Rendered]) -> None:
        """`render_here` is for when the monitor could not render it."""
        saved = self._read()
        with contextlib.suppress(OSError):
            self._path.unlink()
        if self._is_wanted:
            boundary = ErrorBoundary("view", self.tell_fault)
            if rendered := saved if saved and saved.is_final else boundary.run(render_here):
                boundary.run(self._screen.show_last, rendered)

    def warn_of_contention(self) -> None:
        """At once, since the run may be dead of it before the first view."""
        run = RunReader(self._folder).read()
        if self._is_wanted and run.gpus:
            from paddlemem.analysis.devices.usage import contention
            from paddlemem.analysis.sharing import shareable
            from paddlemem.render.words.gpus import contention_warning

            if found := contention(run):
                found = shareable(found) if run.manifest.share else found
                write_text(sys.stderr, f"paddlemem: {contention_warning(found, self._say)}")

    def tell(self, sentence: Phrase) -> None:
        """That recording has begun, which a notebook's view shows by itself."""
        if self._is_wanted and isinstance(self._screen, TextScreen):
            write_text(sys.stderr, f"paddlemem: {sentence.in_language(self._say.lang)}")

    def tell_fault(self, reason: str, detail: str) -> None:
        if reason not in self._told:
            self._told.add(reason)
            with contextlib.suppress(OSError, ValueError):  # the stream may be what failed
                write_text(sys.stderr, f"paddlemem: {note_sentence(reason, detail, self._say)}")

    def tell_of_disk(self) -> None:
        """The view itself comes through the run folder, so it cannot."""
        if not files.exists(self._folder.path):
            self.tell_fault("folder_deleted", "")
        elif fault := self._folder.disk_fault:
            self.tell_fault("writing_failed", fault)

    def _follow(self) -> None:
        shown = None
        while not self._stopping.wait(_POLL.wait_s(self._folder.now_s())):
            with Probe.active.state.stopwatch.in_background() if Probe.active else contextlib.nullcontext():
                self.tell_of_disk()
                version = self._version()
                if version != shown and (rendered := self._read()) and not rendered.is_final:
                    shown = version
                    self._screen.update(rendered)

    def _version(self) -> object:
        try:
            status = os.stat(self._path)
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns

    def _read(self) -> Rendered | None:
        try:
            return from_json(Rendered, files.read(self._path))
        except (OSError, ValueError):
            return None
