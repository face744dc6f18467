"""Registers the magics, and does what each line asks."""

import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from IPython.core.error import UsageError

from paddlemem.core.error_boundary import ErrorBoundary
from paddlemem.core.errors import PaddlememError, cause_of, message_of
from paddlemem.core.i18n import N_, Translator, default_language
from paddlemem.core.options import Options, choose_language
from paddlemem.magic.recording import Recording
from paddlemem.magic.rewriting import THIS_CELL, is_diagnosis, restore_first_line, rewrite_cell
from paddlemem.session.api import diagnose, diff
from paddlemem.session.arguments import Parser, language_asked_in, options_from
from paddlemem.session.diff import Diff
from paddlemem.session.in_process import InProcessSession
from paddlemem.session.live.screens import write_text
from paddlemem.session.log_diagnosis import LogDiagnosis
from paddlemem.session.profile import Profile

_NEXT_CELL = "next-cell"  # for the JupyterLab extension's button, which leaves the cell's text alone
_TOP_ROWS = 12
_USES = {
    "%%paddlemem [options]": N_("profile this cell"),
    "%paddlemem start [options]": N_("record across cells"),
    "%paddlemem stop": N_("finish that recording, and return its result"),
    "%paddlemem last": N_("return the latest result, also after the kernel has died"),
    "%paddlemem attach PID": N_("find the leak in a Python process that is already running"),
    "%paddlemem diff BEFORE AFTER": N_("compare two run folders"),
    "%paddlemem top [N]": N_("show the N variables that hold the most memory now"),
    "%paddlemem top --types": N_("show objects by type, and their growth since the last call"),
    "%paddlemem free": N_("release what the last traceback and Out hold"),
    "%%paddlemem diagnose": N_("explain the crash log that is pasted below this line"),
    "%paddlemem diagnose LOG": N_("explain a log file, or a launcher's log folder"),
    "%paddlemem doctor": N_("say what works here, and why the rest does not"),
}


class Magics:
    def __init__(self, shell: Any) -> None:
        self._shell, self._recording = shell, Recording(shell)
        self._last_types: list[list[Any]] | None = None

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
        paddlemem.__doc__ = _help(default_language())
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
            raise PaddlememError("cannot read the options: {cause}", cause=cause_of(error)) from None
        if {action, *flags} & {"-h", "--help"}:
            print(_help(language_asked_in(line)))
            return None
        if action == THIS_CELL:
            restore_first_line(self._shell, line.removeprefix(THIS_CELL).strip())
        recording = self._recording
        with_flags: dict[str, Callable[[], object]] = {
            "start": lambda: recording.start(_options(flags), ends_with_cell=False),
            THIS_CELL: lambda: recording.start(_options(flags), ends_with_cell=True),
            _NEXT_CELL: lambda: recording.await_cell(_options(flags[1:]), "".join(flags[:1])),
            "top": lambda: self._top(flags),
            "diagnose": lambda: _diagnose(flags, cell),
            "attach": lambda: _attach(flags),
            "diff": lambda: _diff(flags),
            "doctor": lambda: _doctor(flags),
        }
        bare: dict[str, Callable[[], object]] = {"stop": self._stop, "last": recording.last, "free": self._free}
        if act := (with_flags if flags else with_flags | bare).get(action):
            return act()
        raise PaddlememError(
            "write start, stop, last, attach, diff, top, free, diagnose or doctor after %paddlemem, "
            "or put %%paddlemem on a cell's first line"
        )

    def _stop(self) -> Profile | None:
        if not self._recording.is_on:
            raise PaddlememError("no recording is running; begin one with %paddlemem start")
        return self._recording.stop(None)

    def _free(self) -> None:
        from paddlemem.magic.free import free

        free(self._shell, self._messages())

    def _messages(self) -> Translator:
        return Translator(choose_language(self._recording.lang))

    def _after_error(self, result: Any) -> None:
        error = result and result.error_in_exec
        if isinstance(error, MemoryError | OSError | RuntimeError | SystemError):
            from paddlemem.magic.free import tell_retained

            ErrorBoundary("holders", lambda *_: None).run(tell_retained, error, self._messages())

    def _top(self, flags: list[str]) -> None:
        from paddlemem.magic.top import show_top, show_types

        parser = _parser("%paddlemem top", flags)
        parser.add_argument("count", metavar="N", nargs="?", type=int, default=_TOP_ROWS)
        parser.add_argument("--types", action="store_true")
        parser.add_options("lang")
        arguments = parser.parse_args(flags)
        if arguments.count < 1:
            raise PaddlememError("top needs at least 1 row, not {count}", count=arguments.count)
        lang = choose_language(arguments.lang)
        if arguments.types:
            self._last_types = show_types(self._shell, arguments.count, lang, self._last_types)
        else:
            show_top(self._shell, arguments.count, lang)


def _diagnose(flags: list[str], cell: str | None) -> LogDiagnosis:
    parser = _parser("%paddlemem diagnose", flags)
    parser.add_argument("log", metavar="LOG", nargs="?")
    parser.add_options("lang")
    arguments = parser.parse_args(flags)
    if (arguments.log is None) == (cell is None):
        raise PaddlememError("paste a log below %%paddlemem diagnose, or name one: %paddlemem diagnose LOG")
    return diagnose(Path(arguments.log) if cell is None else cell, lang=arguments.lang)


def _attach(flags: list[str]) -> None:
    from paddlemem.session.attach.command import attach

    arguments = _parser("%paddlemem attach", flags).add_attach_arguments().parse_args(flags)
    InProcessSession.latest = attach(arguments.pid, arguments.duration, options_from(arguments), ["SIGINT"])


def _diff(flags: list[str]) -> Diff:
    parser = _parser("%paddlemem diff", flags)
    parser.add_argument("before", metavar="BEFORE")
    parser.add_argument("after", metavar="AFTER")
    parser.add_options("lang")
    return diff(**vars(parser.parse_args(flags)))


def _doctor(flags: list[str]) -> None:
    from paddlemem.session.doctor import check_up

    parser = _parser("%paddlemem doctor", flags)
    parser.add_options("lang")
    write_text(sys.stdout, check_up(choose_language(parser.parse_args(flags).lang)))


def _options(flags: list[str]) -> Options:
    return options_from(_parser("%%paddlemem", flags).add_options().parse_args(flags))


def _parser(magic: str, flags: list[str]) -> Parser:
    return Parser(magic, Translator(language_asked_in(" ".join(flags))), add_help=False)


def _help(lang: str) -> str:
    say = Translator(lang)
    uses = "\n".join(f"    {use:<30}{say(about)}" for use, about in _USES.items())
    flags = Parser("%%paddlemem", say, add_help=False).add_options().format_help()
    return "\n\n".join([say("Profile memory while Paddle trains."), uses, flags])
