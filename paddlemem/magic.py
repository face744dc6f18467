"""`%%paddlemem` and `%paddlemem`.

The cell magic never runs the cell. Its first line is rewritten into a call that starts recording, IPython runs the
cell as it runs any other, and an event at the cell's end stops the recording.
"""

import argparse
import contextlib
import hashlib
import re
import shlex
import sys
from pathlib import Path
from typing import Any, ClassVar

from IPython.core.error import UsageError
from IPython.core.inputtransformer2 import leading_indent

from paddlemem.api import diagnose
from paddlemem.display.bookmark import Bookmark
from paddlemem.display.cells import cell_label
from paddlemem.display.screens import write_text
from paddlemem.errors import PaddlememError
from paddlemem.log_result import LogDiagnosis
from paddlemem.options import LANGUAGES, Options, Parser, add_flags, choose_language
from paddlemem.probe.guard import Guard
from paddlemem.result import Profile, death_notice, open_when_written
from paddlemem.session import InProcessSession
from paddlemem.view.messages import Messages

_FIRST_LINE = re.compile(r"%%paddlemem(?:\s+(.*?))?\s*", re.DOTALL)
_FUTURE_IMPORT = re.compile(r"(from __future__ import [\w, ]+)(#.*)?\s*")
_THIS_CELL = "this-cell"
_TOP_ROWS = 12
_HELP = """Profile memory while Paddle trains.

    %%paddlemem [options]         profile this cell
    %paddlemem start [options]    record across cells
    %paddlemem stop               finish that recording, and return its result
    %paddlemem last               return the latest result, also after the kernel has died
    %paddlemem top [N]            show the N variables that hold the most memory now
    %paddlemem free               release what the last traceback and Out hold
    %%paddlemem diagnose          explain the crash log that is pasted below this line
    %paddlemem diagnose LOG       explain a log file, or a launcher's log folder
"""


class _Magics:
    loaded: ClassVar[dict[int, "_Magics"]] = {}

    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._session: InProcessSession | None = None
        self._ends_with_cell = False
        self._nested_cells = 0
        self._earlier_result: object = None
        self._bookmark = Bookmark(shell)
        self._lang: str | None = None  # that of the latest profile

    def load(self) -> None:
        def rewrite(lines: list[str]) -> list[str]:
            return self._rewrite(lines)

        def paddlemem(line: str, cell: str | None = None) -> Profile | LogDiagnosis | None:
            if cell is not None and not _is_diagnosis(
                line
            ):  # only through `run_cell_magic`, as in a notebook that was exported as a script
                self._shell.run_cell(f"%%paddlemem {line}\n{cell}").raise_error()
                return None
            try:
                return self._line_magic(line, cell)
            except PaddlememError as error:
                # IPython shows this as one line, and still stops "Run All".
                raise UsageError(f"paddlemem: {error}") from None

        # Keeps the rewrite out of the check for complete input, so a terminal still waits for the cell's body.
        rewrite.has_side_effects = True  # type: ignore[attr-defined]
        paddlemem.__doc__ = f"{_HELP}\n{_parser().format_help()}"
        self._transformer = rewrite
        self._shell.input_transformers_cleanup.append(rewrite)
        self._shell.register_magic_function(paddlemem, "line_cell")
        self._shell.events.register("post_run_cell", self._after_error)
        self._mention_dead_run()

    def unload(self) -> None:
        if self._session:
            self._stop(None)
        self._shell.events.unregister("post_run_cell", self._after_error)
        self._shell.input_transformers_cleanup.remove(self._transformer)
        for magics in self._shell.magics_manager.magics.values():
            magics.pop("paddlemem", None)

    def _rewrite(self, lines: list[str]) -> list[str]:
        match = _FIRST_LINE.fullmatch(lines[0]) if lines else None
        if not match or _is_diagnosis(match[1] or ""):
            return lines
        arguments = " ".join(filter(None, [_THIS_CELL, match[1]]))
        start = f"get_ipython().run_line_magic('paddlemem', {arguments!r})\n"
        body = "".join(lines[1:])
        # Another cell magic, such as %%time, is recognised only at the top of a cell.
        if body.lstrip().startswith("%%"):
            return [start, *self._shell.input_transformer_manager.transform_cell(body).splitlines(keepends=True)]
        return _with_first_line(start, leading_indent(lines[1:]))

    def _line_magic(self, line: str, cell: str | None) -> Profile | LogDiagnosis | None:
        try:
            action, *flags = shlex.split(line, comments=True) or [""]
        except ValueError as error:
            raise PaddlememError(f"cannot read the options: {error}") from None
        if {action, *flags} & {"-h", "--help"}:
            print(f"{_HELP}\n{_parser().format_help()}")
        elif action in ("start", _THIS_CELL):
            self._start(Options.from_arguments(_parser().parse_args(flags)), ends_with_cell=action == _THIS_CELL)
        elif action == "top":
            self._top(flags)
        elif action == "diagnose":
            return _diagnose(flags, cell)
        elif action not in ("stop", "last", "free") or flags:
            raise PaddlememError(
                "write start, stop, last, top, free or diagnose after %paddlemem, "
                "or put %%paddlemem on a cell's first line"
            )
        elif action == "last":
            return self._last()
        elif action == "free":
            from paddlemem.display.pinned import free

            free(self._shell, self._messages())
        elif self._session is None:
            raise PaddlememError("no recording is running; begin one with %paddlemem start")
        else:
            return self._stop(None)
        return None

    def _messages(self) -> Messages:
        return Messages(choose_language(self._lang))

    def _last(self) -> Profile:
        if InProcessSession.latest:
            return InProcessSession.latest
        if (run := self._bookmark.run()) is None:
            raise PaddlememError("nothing has been profiled in this notebook; paddlemem.load(DIR) opens an older run")
        return open_when_written(run)

    def _mention_dead_run(self) -> None:
        if InProcessSession.latest is None and self._bookmark.is_unseen:
            self._bookmark.mark_seen()
            with contextlib.suppress(PaddlememError):  # the folder may be gone
                if sentence := death_notice(self._last()):
                    write_text(sys.stderr, f"paddlemem: {sentence}")

    def _after_error(self, result: Any) -> None:
        error = result and result.error_in_exec
        if isinstance(error, MemoryError | OSError | RuntimeError | SystemError):
            from paddlemem.display.pinned import tell_pinned

            Guard("holders", lambda *_: None).run(tell_pinned, error, self._messages())

    def _top(self, flags: list[str]) -> None:
        from paddlemem.display.top import show_top

        parser = Parser("%paddlemem top", add_help=False)
        parser.add_argument("count", metavar="N", nargs="?", type=int, default=_TOP_ROWS)
        parser.add_argument("--lang", choices=LANGUAGES)
        arguments = parser.parse_args(flags)
        if arguments.count < 1:
            raise PaddlememError(f"top needs at least 1 row, not {arguments.count}")
        show_top(self._shell, arguments.count, choose_language(arguments.lang))

    def _start(self, options: Options, ends_with_cell: bool) -> None:
        label = cell_label(self._cells_in_history())
        session = InProcessSession(options, label.lower() if ends_with_cell else "notebook")
        self._lang = options.lang
        self._bookmark.begin(session.folder.path)
        session.start()
        if not ends_with_cell:
            session.mark_cell(label)
        self._session, self._ends_with_cell, self._nested_cells = session, ends_with_cell, 1
        self._earlier_result = self._shell.last_execution_result
        for event, callback in self._callbacks():
            self._shell.events.register(event, callback)

    def _stop(self, error: BaseException | None) -> Profile | None:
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
        # A second interrupt only gives up waiting: the watcher still writes the report.
        with contextlib.suppress(KeyboardInterrupt):
            self._stop(error)

    def _cells_in_history(self) -> int:
        # `execution_count` moves on before the cell in some IPython versions, and after it in others.
        return len(self._shell.history_manager.input_hist_raw) - 1


def _is_diagnosis(line: str) -> bool:
    return line.split()[:1] == ["diagnose"]


def _diagnose(flags: list[str], cell: str | None) -> LogDiagnosis:
    parser = Parser("%paddlemem diagnose", add_help=False)
    parser.add_argument("log", metavar="LOG", nargs="?")
    parser.add_argument("--lang", choices=LANGUAGES)
    arguments = parser.parse_args(flags)
    if (arguments.log is None) == (cell is None):
        raise PaddlememError("paste a log below %%paddlemem diagnose, or name one: %paddlemem diagnose LOG")
    return diagnose(Path(arguments.log) if cell is None else cell, lang=arguments.lang)


def _with_first_line(first: str, body: list[str]) -> list[str]:
    """Future imports move into that line, since nothing may come before them. Other lines keep their numbers."""
    futures = []
    for index, line in enumerate(body):
        if future := _FUTURE_IMPORT.fullmatch(line):
            futures.append(future[1])
            body[index] = "\n"
        elif line.strip() and not line.startswith("#"):
            break
    return ["; ".join([*futures, first]), *body]


def _parser() -> argparse.ArgumentParser:
    parser = Parser("%%paddlemem", add_help=False)
    add_flags(parser)
    return parser


def load_ipython_extension(shell: Any) -> None:
    unload_ipython_extension(shell)
    _Magics.loaded[id(shell)] = magics = _Magics(shell)
    magics.load()


def unload_ipython_extension(shell: Any) -> None:
    if magics := _Magics.loaded.pop(id(shell), None):
        magics.unload()
