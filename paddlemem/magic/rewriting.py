"""Turns `%%paddlemem` into an ordinary first line, so that the cell keeps its line numbers and its behaviour."""

import linecache
import re
from typing import Any

from IPython.core.inputtransformer2 import leading_indent

THIS_CELL = "this-cell"
_START = "get_ipython().run_line_magic('paddlemem', {!r})"
_FIRST_LINE = re.compile(r"%%paddlemem(?:\s+(.*?))?\s*", re.DOTALL)
_FUTURE_IMPORT = re.compile(r"(from __future__ import [\w, ]+)(#.*)?\s*")


def rewrite_cell(shell: Any, lines: list[str]) -> list[str]:
    match = _FIRST_LINE.fullmatch(lines[0]) if lines else None
    if not match or is_diagnosis(match[1] or ""):
        return lines
    arguments = " ".join(filter(None, [THIS_CELL, match[1]]))
    start = _START.format(arguments) + "\n"
    body = "".join(lines[1:])
    # Another cell magic, such as %%time, is recognised only at the top of a cell.
    if body.lstrip().startswith("%%"):
        return [start, *shell.input_transformer_manager.transform_cell(body).splitlines(keepends=True)]
    return _with_first_line(start, leading_indent(lines[1:]))


def restore_first_line(shell: Any, arguments: str) -> None:
    """In the source that tracebacks show. It is a comment there, since IPython parses that source."""
    for file in list(getattr(shell.compile, "_filename_map", ())):
        lines = linecache.getlines(file) if file in linecache.cache else []
        futures, call, _ = lines[0].partition(_START.format(f"{THIS_CELL} {arguments}".strip())) if lines else ("",) * 3
        if call:
            lines[0] = f"{futures}# %%paddlemem {arguments}".rstrip() + "\n"


def is_diagnosis(line: str) -> bool:
    return line.split()[:1] == ["diagnose"]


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
