"""Each option of a recording, declared once.

The flags of the magics and commands, the keywords of `profile()` and the table in docs/reference.md follow from these.
"""

import dataclasses
import importlib.util
import os
import re
from dataclasses import dataclass
from typing import Any, TypeVar

from paddlemem.core.errors import PaddlememError
from paddlemem.core.i18n import LANGUAGES, N_, default_language

T = TypeVar("T")

VIEWS = ("auto", "widget", "static", "text", "none")

_SIZE = re.compile(r"(\d{1,20}(?:\.\d*)?|\.\d+)\s*(?:([kmgt])i?)?b?", re.IGNORECASE | re.ASCII)
# Python alone needs more, so a smaller limit is a forgotten unit.
_SMALLEST_LIMIT_BYTES = 2**20


@dataclass(frozen=True)
class About:
    help: str
    details: str = ""  # Markdown that the reference adds to the help
    default: str = ""  # in words, where the value does not tell
    short_flag: str = ""
    argparse: dict[str, Any] = dataclasses.field(default_factory=dict)  # such as `metavar`, `choices` and `type`


def _option(default: T, about: About) -> T:
    return dataclasses.field(default=default, metadata={"about": about})


@dataclass(frozen=True, kw_only=True)
class RecordedOptions:
    """Those that are saved in run.json. Any process of a run reads them from `folder.manifest`."""

    lines: bool = _option(
        True, About(N_("never trace allocations"), "Holders and their lines are still named, but no allocating line.")
    )
    holders: bool = _option(True, About(N_("never take heap snapshots"), "No holder is named, and no bound is seen."))
    ops: bool = _option(
        True, About(N_("never trace a step op by op"), "There is then no breakdown of the peak, and no advice.")
    )
    tail: bool = _option(
        True,
        About(
            N_("never keep the end of the output"),
            "Descriptors 1 and 2 are left alone. A crash in native code then has only its signal and stacks.",
        ),
    )
    guard: bool = _option(
        False,
        About(
            N_("raise an error between steps before memory runs out"),
            "The [error](crashes.md#saving-the-kernel) is `paddlemem.MemoryLimitError`, a `MemoryError`.",
        ),
    )
    native: bool = _option(False, About(N_("trace C and C++ frames too, which is slower")))
    keep_captures: bool = _option(
        False,
        About(
            N_("keep memray's files in the run folder"),
            "They are for [memray's own reporters](proving-a-fix.md#take-the-figures-elsewhere).",
        ),
    )
    share: bool = _option(
        False,
        About(
            N_("leave your code, paths and data out of the view and the report"),
            "Only [a few things](reading-the-output.md#sharing-a-report) are kept.",
        ),
    )


@dataclass(frozen=True)
class Options(RecordedOptions):
    """With those that only the process that starts the run needs."""

    output: str | os.PathLike[str] | None = _option(  # noqa: RUF009 - it is a field
        None,
        About(
            N_("the run folder, which must not exist"),
            default=N_("paddlemem-runs/TIME-NAME"),
            short_flag="-o",
            argparse={"metavar": "DIR"},
        ),
    )
    _: dataclasses.KW_ONLY
    name: str | None = _option(None, About(N_("the report's title"), default=N_("the cell or script")))
    limit: int | str | None = _option(
        None,
        About(
            N_("the memory limit, like 16G"),
            "The chart and the forecast measure against it; only `--guard` enforces it. "
            "`16G`, `16GB` and `16GiB` all mean 16 × 1024³ bytes.",
            default=N_("the container's limit, or else all RAM"),
            argparse={"metavar": "SIZE"},
        ),
    )
    fit: int | str | None = _option(
        None,
        About(
            N_("say what would make the step fit in this much memory, like 16G"),
            "See [Making it fit](fitting.md). It is a device's size, or RAM for a run on the CPU.",
            default=N_("the memory that the run has"),
            argparse={"metavar": "SIZE"},
        ),
    )
    view: str = _option(
        "auto",
        About(
            N_("how to show the run"),
            "`auto`: the widget where it can be drawn, else the image. "
            "`widget`: the same, but Jupyter's error is shown if it fails. `static`: no widget. `text`. `none`. "
            "Outside a notebook, all but `none` give text.",
            argparse={"choices": VIEWS},
        ),
    )
    lang: str | None = _option(
        None,
        About(
            N_("the language of the output"),
            "`en` or `zh`; see [Language](#language).",
            default=N_("from the environment"),
            argparse={"choices": LANGUAGES},
        ),
    )
    visualdl: str | os.PathLike[str] | None = _option(  # noqa: RUF009 - it is a field
        None,
        About(
            N_("also write memory by step for VisualDL, under this folder"),
            "See [VisualDL](tools.md#visualdl).",
            argparse={"metavar": "LOGDIR"},
        ),
    )
    join: bool = _option(
        False,
        About(
            N_("record as one machine of a distributed job"),
            "The run goes in a new folder inside `-o`, which may exist.",
        ),
    )

    def __post_init__(self) -> None:
        for size in (self.limit, self.fit):
            if size is not None:
                parse_size(size)
        if self.visualdl is not None:
            require_visualdl(self.visualdl)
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
    def recorded(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(RecordedOptions)}

    @property
    def limit_bytes(self) -> int | None:
        return None if self.limit is None else parse_size(self.limit)


def require_visualdl(folder: str | os.PathLike[str]) -> None:
    if not os.fspath(folder) or os.path.isfile(folder):
        raise PaddlememError("--visualdl takes a folder, not {path!r}", path=os.fspath(folder))
    if importlib.util.find_spec("visualdl") is None:
        raise PaddlememError("--visualdl needs VisualDL; get it with: pip install visualdl")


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


@dataclass(frozen=True)
class Declaration:
    name: str
    default: object
    about: About

    @property
    def is_switch(self) -> bool:
        return isinstance(self.default, bool)

    @property
    def flags(self) -> list[str]:
        prefix = "--no-" if self.default is True else "--"
        return [*filter(None, [self.about.short_flag]), prefix + self.name.replace("_", "-")]


def declarations() -> list[Declaration]:
    """Those that take a value come first."""
    found = (Declaration(field.name, field.default, field.metadata["about"]) for field in dataclasses.fields(Options))
    return sorted(found, key=lambda option: option.is_switch)
