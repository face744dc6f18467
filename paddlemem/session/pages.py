"""Writes a page or a trace where the user asks, over nothing but an earlier one of paddlemem's."""

import os
from collections.abc import Callable
from pathlib import Path

from paddlemem.core.errors import PaddlememError, cause_of
from paddlemem.core.files import replace_file

_MARKS = (b'<meta name="generator" content="paddlemem">', b'{"otherData":{"generator":"paddlemem"}')


def save_page(path: str | os.PathLike[str], render: Callable[[], str]) -> Path:
    target = Path(os.path.expanduser(path))
    try:
        if os.path.lexists(target) and not _is_replaceable(target):
            raise PaddlememError("{path!r} exists and is not a paddlemem report; choose another name", path=str(target))
        replace_file(target, render())
    except OSError as error:
        raise PaddlememError("cannot write {path!r}: {cause}", path=str(target), cause=cause_of(error)) from None
    return target


def _is_replaceable(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(1024)
    return not start or any(mark in start for mark in _MARKS)
