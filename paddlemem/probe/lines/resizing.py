"""Finds code that resizes an array in place. NumPy refuses that under any profiler, memray included.

To report a call, CPython binds the method, and NumPy takes that extra reference for another owner.
"""

import ast
import functools
import re
import sys

from paddlemem.census.classes import module_file
from paddlemem.census.syntax import last_name, parse, read_source
from paddlemem.run.code import UserCode

_RESIZE_STATEMENT = re.compile(r"(?:^|[:;])\s*[\w.\[\]\"']+\.resize\(", re.MULTILINE)


def resizes_in_place(code: UserCode) -> bool:
    files = filter(code.has, map(module_file, list(sys.modules)))
    cells = ("\n".join(line.rstrip("\n") for line in cell.lines) for cell in code.cells.values())
    return any(map(_file_resizes, files)) or any(map(_text_resizes, cells))


@functools.cache
def _file_resizes(file: str) -> bool:
    return _text_resizes(read_source(file))


def _text_resizes(text: str) -> bool:
    """Images and OpenCV return what they resize, so only a call whose result is dropped counts."""
    uses = parse("", text).uses if _RESIZE_STATEMENT.search(text) else []
    return any(
        use.action == "statement"
        and last_name(use.chain) == "resize"
        and not (isinstance(use.value, ast.Call) and any(word.arg == "refcheck" for word in use.value.keywords))
        for use in uses
    )
