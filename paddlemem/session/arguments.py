"""The argument parser of the commands and the magics, and the flags that the options give."""

import argparse
import contextlib
import math
import re
from collections.abc import Iterator
from typing import Any, NoReturn

from paddlemem.core.errors import PaddlememError
from paddlemem.core.i18n import LANGUAGES, N_, Translator, default_language
from paddlemem.core.options import Options, declarations

ATTACH_DURATION_S = 60.0
ATTACH_OPTIONS = ("output", "name", "limit", "view", "lang", "lines", "holders", "native", "keep_captures", "share")

# Listed so that the catalogue has them. Python's versions differ in which they use.
_ARGPARSE_MESSAGES = (
    N_("usage: "),
    N_("options"),
    N_("positional arguments"),
    N_("show this help message and exit"),
    N_("argument %(argument_name)s: %(message)s"),
    N_("unrecognized arguments: %s"),
    N_("the following arguments are required: %s"),
    N_("not allowed with argument %s"),
    N_("ignored explicit argument %r"),
    N_("expected one argument"),
    N_("invalid %(type)s value: %(value)r"),
    N_("invalid choice: %(value)r (choose from %(choices)s)"),
)


def language_asked_in(line: str) -> str:
    """For the help and the errors of a command line, which may be one that cannot be parsed."""
    match = re.search(r"--lang[ =](\w+)", line)
    return match[1] if match and match[1] in LANGUAGES else default_language()


class Parser(argparse.ArgumentParser):
    """Reports a bad flag in one line, and never guesses at a shortened one."""

    def __init__(self, prog: str, say: Translator, **settings: Any) -> None:
        self.say = say
        with self._translating():
            super().__init__(prog=prog, allow_abbrev=False, formatter_class=_HelpFormatter, **settings)

    def add_options(self, *names: str) -> "Parser":
        """The flags of the named options, or of all."""
        for option in declarations():
            if names and option.name not in names:
                continue
            about, settings = option.about, option.about.argparse
            text = self.say(about.help)
            if option.is_switch:
                settings = {"action": "store_false" if option.default else "store_true"}
            elif default := self.say(about.default) or option.default:
                text = self.say("{help} (default: {default})", help=text, default=default)
            self.add_argument(*option.flags, dest=option.name, default=option.default, help=text, **settings)
        return self

    def add_attach_arguments(self) -> "Parser":
        say = self.say
        self.add_argument(
            "pid", metavar="PID", type=int, help=say("a Python process, or the master of a server's workers")
        )
        self.add_duration(ATTACH_DURATION_S)
        return self.add_options(*ATTACH_OPTIONS)

    def add_duration(self, default_s: float) -> None:
        default = f"{default_s:g}" if math.isfinite(default_s) else self.say("until Ctrl-C")
        text = self.say("{help} (default: {default})", help=self.say("how long to record"), default=default)
        self.add_argument("--duration", metavar="SECONDS", type=_seconds, default=default_s, help=text)

    def parse_args(self, *args: Any, **kwargs: Any) -> Any:
        with self._translating():
            return super().parse_args(*args, **kwargs)

    def format_help(self) -> str:
        with self._translating():
            return super().format_help()

    def error(self, message: str) -> NoReturn:
        raise PaddlememError(message)

    @contextlib.contextmanager
    def _translating(self) -> Iterator[None]:
        """argparse uses gettext's global domain, which belongs to the user's program, so its `_` is lent instead."""
        names = vars(argparse)
        usual = names["_"]
        names["_"] = lambda message: self.say(message) if message in _ARGPARSE_MESSAGES else usual(message)
        try:
            yield
        finally:
            names["_"] = usual


def _seconds(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < (seconds := float(text.removesuffix("s"))) < math.inf:
            return seconds
    raise PaddlememError("--duration takes a number of seconds above 0, not {given!r}", given=text)


def options_from(arguments: argparse.Namespace) -> Options:
    given = vars(arguments)
    return Options(**{option.name: given[option.name] for option in declarations() if option.name in given})


class _HelpFormatter(argparse.HelpFormatter):
    def _split_lines(self, text: str, width: int) -> list[str]:
        """textwrap counts characters, and a Chinese one takes two columns."""
        if text.isascii():
            return super()._split_lines(text, width)
        from rich.console import Console
        from rich.text import Text

        return [line.plain.rstrip() for line in Text(text).wrap(Console(force_jupyter=False), width)]
