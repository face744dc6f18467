"""Tells the names that are written in code from those that a program computed, which may be its data."""

import functools
import re
from collections.abc import Iterable

from paddlemem.core import files
from paddlemem.core.run.user_code import UserCode

# `tokenize` would keep the program waiting ten times as long.
_NAME_OUTSIDE_TEXT = re.compile(
    r""""{3}[\s\S]*?"{3} | '{3}[\s\S]*?'{3} | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*' | \#.* | (\w+)""", re.VERBOSE
)
# A Sequential's numbers, special names, and private ones with their class's prefix.
_MADE_BY_PYTHON = re.compile(r"\d{1,3}|__[a-z]+__|_[A-Z]\w*__\w+")


def computed_among(names: Iterable[str], likely_files: Iterable[str], code: UserCode) -> tuple[str, ...]:
    """Those that neither a cell nor one of these files spells."""
    left = {name for name in names if not _MADE_BY_PYTHON.fullmatch(name)}
    for file in dict.fromkeys([*likely_files, *reversed(code.cells)]):
        if left:
            left -= _names_in("\n".join(code.cells[file].lines)) if file in code.cells else _names_in_file(file)
    return tuple(sorted(left))


@functools.lru_cache(maxsize=32)
def _names_in_file(file: str) -> frozenset[str]:
    return _names_in(files.read_source(file))


def _names_in(source: str) -> frozenset[str]:
    return frozenset(_NAME_OUTSIDE_TEXT.findall(source))
