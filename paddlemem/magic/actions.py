"""Registers the magics, and does what each line asks."""

import argparse
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from IPython.core.error import UsageError

from paddlemem.api import diagnose, diff
from paddlemem.diff_result import Diff
from paddlemem.display.screens import write_text
from paddlemem.errors import PaddlememError, message_of
from paddlemem.log_result import LogDiagnosis
from paddlemem.magic.recording import Recording
from paddlemem.magic.rewriting import THIS_CELL, is_diagnosis, rewrite_cell
from paddlemem.options import Options, Parser, add_flags, add_language_flag, choose_language, language_asked_in
from paddlemem.probe.guard import Guard
from paddlemem.result import Profile
from paddlemem.view.messages import Messages

_NEXT_CELL = "next-cell"  # for the JupyterLab extension's button, which leaves the cell's text alone
_TOP_ROWS = 12
_HELP = """Profile memory while Paddle trains.

    %%paddlemem [options]         profile this cell
    %paddlemem start [options]    record across cells
    %paddlemem stop               finish that recording, and return its result
    %paddlemem last               return the latest result, also after the kernel has died
    %paddlemem diff BEFORE AFTER  compare two run folders
    %paddlemem top [N]            show the N variables that hold the most memory now
    %paddlemem free               release what the last traceback and Out hold
    %%paddlemem diagnose          explain the crash log that is pasted below this line
    %paddlemem diagnose LOG       explain a log file, or a launcher's log folder
    %paddlemem doctor             say what works here, and why the rest does not
"""


class Magics:
    def __init__(self, shell: Any) -> None:
        self._shell, self._recording = shell, Recording(shell)

    def load(self) -> None:
        def rewrite(lines: list[str]) -> list[str]:
            return rewrite_cell(self._shell, lines)

        def paddlemem(line: str, cell: str | None = None) -> object:
            if cell is not None and not is_diagnosis(line):
                # Only through `run_cell_magic`, as in a notebook that was exported as a script.
                self._shell.run_cell(f"%%paddlemem {line}\n{cell}").raise_error()
                return None
            try:
                return self._line_magic(line, cell)
            except PaddlememError as error:
                # IPython shows this as one line, and still stops "Run All".
                raise UsageError(f"paddlemem: {message_of(error, language_asked_in(line))}") from None

        # Keeps the rewrite out of the check for complete input, so a terminal still waits for the cell's body.
        rewrite.has_side_effects = True  # type: ignore[attr-defined]
        paddlemem.__doc__ = f"{_HELP}\n{_parser().format_help()}"
        self._transformer = rewrite
        self._shell.input_transformers_cleanup.append(rewrite)
        self._shell.register_magic_function(paddlemem, "line_cell")
        self._shell.events.register("post_run_cell", self._after_error)
        self._shell.events.register("pre_run_cell", self._recording.start_if_awaited)
        self._recording.mention_dead_run()

    def unload(self) -> None:
        if self._recording.is_on:
            self._recording.stop(None)
        self._shell.events.unregister("post_run_cell", self._after_error)
        self._shell.events.unregister("pre_run_cell", self._recording.start_if_awaited)
        self._shell.input_transformers_cleanup.remove(self._transformer)
        for magics in self._shell.magics_manager.magics.values():
            magics.pop("paddlemem", None)

    def _line_magic(self, line: str, cell: str | None) -> object:
        try:
            action, *flags = shlex.split(line, comments=True) or [""]
        except ValueError as error:
            raise PaddlememError("cannot read the options: {cause}", cause=error) from None
        if {action, *flags} & {"-h", "--help"}:
            print(f"{_HELP}\n{_parser().format_help()}")
            return None
        recording = self._recording
        with_flags: dict[str, Callable[[], object]] = {
            "start": lambda: recording.start(_options(flags), ends_with_cell=False),
            THIS_CELL: lambda: recording.start(_options(flags), ends_with_cell=True),
            _NEXT_CELL: lambda: recording.await_cell(_options(flags[1:]), "".join(flags[:1])),
            "top": lambda: self._top(flags),
            "diagnose": lambda: _diagnose(flags, cell),
            "diff": lambda: _diff(flags),
            "doctor": lambda: _doctor(flags),
        }
        bare: dict[str, Callable[[], object]] = {"stop": self._stop, "last": recording.last, "free": self._free}
        if act := (with_flags if flags else with_flags | bare).get(action):
            return act()
        raise PaddlememError(
            "write start, stop, last, diff, top, free, diagnose or doctor after %paddlemem, "
            "or put %%paddlemem on a cell's first line"
        )

    def _stop(self) -> Profile | None:
        if not self._recording.is_on:
            raise PaddlememError("no recording is running; begin one with %paddlemem start")
        return self._recording.stop(None)

    def _free(self) -> None:
        from paddlemem.display.pinned import free

        free(self._shell, self._messages())

    def _messages(self) -> Messages:
        return Messages(choose_language(self._recording.lang))

    def _after_error(self, result: Any) -> None:
        error = result and result.error_in_exec
        if isinstance(error, MemoryError | OSError | RuntimeError | SystemError):
            from paddlemem.display.pinned import tell_pinned

            Guard("holders", lambda *_: None).run(tell_pinned, error, self._messages())

    def _top(self, flags: list[str]) -> None:
        from paddlemem.display.top import show_top

        parser = Parser("%paddlemem top", add_help=False)
        parser.add_argument("count", metavar="N", nargs="?", type=int, default=_TOP_ROWS)
        add_language_flag(parser)
        arguments = parser.parse_args(flags)
        if arguments.count < 1:
            raise PaddlememError("top needs at least 1 row, not {count}", count=arguments.count)
        show_top(self._shell, arguments.count, choose_language(arguments.lang))


def _diagnose(flags: list[str], cell: str | None) -> LogDiagnosis:
    parser = Parser("%paddlemem diagnose", add_help=False)
    parser.add_argument("log", metavar="LOG", nargs="?")
    add_language_flag(parser)
    arguments = parser.parse_args(flags)
    if (arguments.log is None) == (cell is None):
        raise PaddlememError("paste a log below %%paddlemem diagnose, or name one: %paddlemem diagnose LOG")
    return diagnose(Path(arguments.log) if cell is None else cell, lang=arguments.lang)


def _diff(flags: list[str]) -> Diff:
    parser = Parser("%paddlemem diff", add_help=False)
    parser.add_argument("before", metavar="BEFORE")
    parser.add_argument("after", metavar="AFTER")
    add_language_flag(parser)
    return diff(**vars(parser.parse_args(flags)))


def _doctor(flags: list[str]) -> None:
    from paddlemem.doctor import check_up

    parser = Parser("%paddlemem doctor", add_help=False)
    add_language_flag(parser)
    write_text(sys.stdout, check_up(choose_language(parser.parse_args(flags).lang)))


def _options(flags: list[str]) -> Options:
    return Options.from_arguments(_parser().parse_args(flags))


def _parser() -> argparse.ArgumentParser:
    parser = Parser("%%paddlemem", add_help=False)
    add_flags(parser)
    return parser
