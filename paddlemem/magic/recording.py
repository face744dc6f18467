"""Starts and stops a session with a notebook's cells, through IPython's events."""

import contextlib
import hashlib
import sys
from typing import Any

from paddlemem.core.errors import PaddlememError, message_of
from paddlemem.core.options import Options
from paddlemem.magic.bookmark import Bookmark
from paddlemem.session.in_process import InProcessSession
from paddlemem.session.live.screens import write_text
from paddlemem.session.notebook import cell_label
from paddlemem.session.profile import Profile, death_notice, open_when_written


class Recording:
    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._session: InProcessSession | None = None
        self._ends_with_cell = False
        self._nested_cells = 0
        self._earlier_result: object = None
        self._bookmark = Bookmark(shell)
        self.lang: str | None = None  # that of the latest profile
        self._awaited: tuple[Options, str] | None = None

    @property
    def is_on(self) -> bool:
        return self._session is not None

    def last(self) -> Profile:
        if InProcessSession.latest:
            return InProcessSession.latest
        if (run := self._bookmark.run()) is None:
            raise PaddlememError("nothing has been profiled in this notebook; paddlemem.load(DIR) opens an older run")
        return open_when_written(run)

    def mention_dead_run(self) -> None:
        if InProcessSession.latest is None and self._bookmark.is_unseen:
            self._bookmark.mark_seen()
            with contextlib.suppress(PaddlememError):  # the folder may be gone
                if sentence := death_notice(self.last()):
                    write_text(sys.stderr, f"paddlemem: {sentence}")

    def await_cell(self, options: Options, cell_id: str) -> None:
        InProcessSession.require_none()
        self._awaited = (options, cell_id)

    def start_if_awaited(self, info: Any) -> None:
        if self._awaited and info.store_history and getattr(info, "cell_id", None) in (None, self._awaited[1]):
            (options, _), self._awaited = self._awaited, None
            try:
                self.start(options, ends_with_cell=True, number=self._cells_in_history() + 1)
            except PaddlememError as error:
                write_text(sys.stderr, f"paddlemem: {message_of(error, options.lang)}")

    def start(self, options: Options, ends_with_cell: bool, number: int = 0) -> None:
        label = cell_label(number or self._cells_in_history())
        session = InProcessSession(options, label.lower() if ends_with_cell else "notebook")
        self.lang = options.lang
        self._bookmark.begin(session.folder.path)
        session.start()
        if not ends_with_cell:
            session.mark_cell(label)
        self._session, self._ends_with_cell, self._nested_cells = session, ends_with_cell, 1
        self._earlier_result = self._shell.last_execution_result
        for event, callback in self._callbacks():
            self._shell.events.register(event, callback)

    def stop(self, error: BaseException | None) -> Profile | None:
        session, self._session = self._session, None
        for event, callback in self._callbacks():
            self._shell.events.unregister(event, callback)
        self._earlier_result = None
        if session is None:
            return None
        session.stop(error)
        self._bookmark.mark_seen()
        return session.profile

    def _callbacks(self) -> list[tuple[str, Any]]:
        return [("pre_execute", self._cell_starts), ("post_execute", self._cell_ends), ("pre_run_cell", self._mark)]

    def _cell_starts(self) -> None:
        self._nested_cells += 1
        self._earlier_result = self._shell.last_execution_result
        if self._session:
            self._session.set_idle(False)

    def _mark(self, info: Any) -> None:
        if self._session and self._nested_cells == 1 and info.store_history:
            # JupyterLab's id for a cell outlasts edits. Other front ends send none.
            digest = hashlib.sha256(ascii(info.raw_cell).encode()).hexdigest()[:16]
            identity = getattr(info, "cell_id", None) or digest
            self._session.mark_cell(cell_label(self._cells_in_history() + 1), str(identity), digest)

    def _cell_ends(self) -> None:
        self._nested_cells = max(self._nested_cells - 1, 0)
        if self._nested_cells or self._session is None:
            return
        if not self._ends_with_cell:
            self._session.set_idle(True)
            return
        result = self._shell.last_execution_result
        # With no new result, the cell was cancelled before IPython could make one.
        error = KeyboardInterrupt() if result is self._earlier_result else result.error_in_exec
        # A second interrupt only gives up waiting: the monitor still writes the report.
        with contextlib.suppress(KeyboardInterrupt):
            self.stop(error)

    def _cells_in_history(self) -> int:
        # `execution_count` moves on before the cell in some IPython versions, and after it in others.
        return len(self._shell.history_manager.input_hist_raw) - 1
