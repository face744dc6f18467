"""The one set of options behind the magics, `paddlemem run` and `paddlemem.profile()`."""

import argparse
import dataclasses
import os
import re
from dataclasses import dataclass
from typing import Any, NoReturn

from paddlemem.errors import PaddlememError
from paddlemem.language import LANGUAGES, default_language

VIEWS = ("auto", "widget", "static", "text", "none")

_SIZE = re.compile(r"(\d{1,20}(?:\.\d*)?|\.\d+)\s*(?:([kmgt])i?)?b?", re.IGNORECASE | re.ASCII)
# Python alone needs more, so a smaller limit is a forgotten unit.
_SMALLEST_LIMIT_BYTES = 2**20


@dataclass(frozen=True)
class Options:
    output: str | os.PathLike[str] | None = None
    name: str | None = None
    limit: int | str | None = None
    view: str = "auto"
    lang: str | None = None
    lines: bool = True
    holders: bool = True
    native: bool = False
    join: bool = False
    share: bool = False
    ops: bool = True
    guard: bool = False
    tail: bool = True
    keep_captures: bool = False

    def __post_init__(self) -> None:
        if self.limit is not None:
            parse_size(self.limit)
        if self.output == "":
            raise PaddlememError("the output folder's name is empty")
        if self.join and self.output is None:
            raise PaddlememError("--join needs the folder that the machines share; name it with -o")
        if (self.native or self.keep_captures) and not self.lines:
            flag = "--native" if self.native else "--keep-captures"
            raise PaddlememError("{flag} needs the tracing of lines, which --no-lines turns off", flag=flag)
        if self.view not in VIEWS:
            raise PaddlememError(
                "view must be one of {choices}, not {given!r}", choices=", ".join(VIEWS), given=self.view
            )
        choose_language(self.lang)

    @property
    def limit_bytes(self) -> int | None:
        return None if self.limit is None else parse_size(self.limit)

    @classmethod
    def from_arguments(cls, arguments: argparse.Namespace) -> "Options":
        given = vars(arguments)
        return cls(**{field.name: given[field.name] for field in dataclasses.fields(cls) if field.name in given})


def parse_size(size: int | str) -> int:
    """Bytes from `8G`, `8GB`, `8GiB` or a plain number. Units are powers of 1024, as in Docker and Paddle."""
    match = _SIZE.fullmatch(str(size).strip())
    if not match:
        raise PaddlememError("{size!r} is not a size; write it like 512M or 16G", size=size)
    number, unit = match.groups()
    size_bytes = int(float(number) * 1024 ** ("kmgt".index(unit.lower()) + 1 if unit else 0))
    if size_bytes < _SMALLEST_LIMIT_BYTES:
        raise PaddlememError("the size {size!r} is under 1 MiB; give it a unit, like 512M or 16G", size=size)
    return size_bytes


def choose_language(lang: str | None) -> str:
    if lang is not None and lang not in LANGUAGES:
        raise PaddlememError("lang must be one of {choices}, not {given!r}", choices=", ".join(LANGUAGES), given=lang)
    return lang or default_language()


def language_asked_in(words: str) -> str | None:
    """For an error about a command line, which may be one that cannot be parsed."""
    return match[1] if (match := re.search(r"--lang[ =](\w+)", words)) and match[1] in LANGUAGES else None


class Parser(argparse.ArgumentParser):
    """Reports a bad flag in one line, and never guesses at a shortened one."""

    def __init__(self, prog: str, description: str | None = None, **settings: Any) -> None:
        super().__init__(prog=prog, description=description, allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        raise PaddlememError(message)


def add_language_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--lang", choices=LANGUAGES, help="language of the output (default: from the locale)")


def add_presentation_flags(parser: argparse.ArgumentParser) -> None:
    add_language_flag(parser)
    parser.add_argument("--share", action="store_true", help="leave source lines and home paths out of the report")


def add_recording_flags(parser: argparse.ArgumentParser) -> None:
    """Those that need no probe."""
    parser.add_argument("-o", "--output", metavar="DIR", help="new run folder (default: paddlemem-runs/TIME-NAME)")
    parser.add_argument("--name", help="what to call the run")
    parser.add_argument("--limit", metavar="SIZE", help="memory limit, like 16G (default: the container's, or RAM)")
    parser.add_argument("--view", choices=VIEWS, default="auto", help="how to show the run (default: auto)")
    add_presentation_flags(parser)


def add_flags(parser: argparse.ArgumentParser) -> None:
    add_recording_flags(parser)
    parser.add_argument("--no-lines", dest="lines", action="store_false", help="never trace allocations")
    parser.add_argument("--no-holders", dest="holders", action="store_false", help="never look through variables")
    parser.add_argument("--no-ops", dest="ops", action="store_false", help="never trace a step op by op")
    parser.add_argument("--no-tail", dest="tail", action="store_false", help="never keep the end of the output")
    parser.add_argument("--guard", action="store_true", help="raise an error between steps before memory runs out")
    parser.add_argument("--native", action="store_true", help="trace C and C++ frames too (slower)")
    parser.add_argument("--keep-captures", action="store_true", help="keep memray's files, for its own reporters")
    parser.add_argument("--join", action="store_true", help="record as one machine of a job, inside the -o folder")
