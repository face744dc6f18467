"""A notebook's cells, which are in no file that the watcher could read."""

import functools
import linecache

from paddlemem.display.screens import current_shell
from paddlemem.run.code import TIMED_FILES, CellSource


def cell_label(execution_count: object) -> str:
    return f"Cell {execution_count}"


def cell_sources() -> dict[str, CellSource]:
    """By the file name that their code was compiled under."""
    shell = current_shell()
    if shell is None:
        return {}
    return _sources(len(getattr(shell.compile, "_filename_map", ())), len(shell.history_manager.input_hist_raw))


@functools.lru_cache(maxsize=1)
def _sources(*_counts: int) -> dict[str, CellSource]:
    """Asked for every second, and changed only by running a cell."""
    shell = current_shell()
    numbers = dict(getattr(shell.compile, "_filename_map", {}))
    sources = {name: CellSource(cell_label(n), tuple(linecache.getlines(name))) for name, n in numbers.items()}
    history = shell.history_manager.input_hist_raw
    lines = tuple(history[-1].strip().splitlines())
    # `%%time` compiles its body under these names, whichever cell it is in.
    if timed := [number for number, line in enumerate(lines, 1) if line.strip() == "%%time"]:
        running = CellSource(cell_label(len(history) - 1), lines, timed[0])
        sources |= dict.fromkeys(TIMED_FILES, running)
    return sources
