"""A notebook's cells, which are in no file that the watcher could read."""

import linecache

from paddlemem.display.screens import current_shell
from paddlemem.run.capture import CellSource


def cell_label(execution_count: object) -> str:
    return f"Cell {execution_count}"


def cell_sources() -> dict[str, CellSource]:
    """By the file name that their code was compiled under."""
    numbers = dict(getattr(getattr(current_shell(), "compile", None), "_filename_map", {}))
    return {name: CellSource(cell_label(number), tuple(linecache.getlines(name))) for name, number in numbers.items()}
