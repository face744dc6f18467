"""The notebook that this process serves, and its cells, which are in no file that the monitor could read."""

import functools
import linecache
import os
from pathlib import PurePath
from typing import Any

from paddlemem.core.run.user_code import TIMED_FILES, CellSource
from paddlemem.session.live.screens import current_shell


def kernel_id(shell: Any) -> str | None:
    connection = getattr(getattr(getattr(shell, "kernel", None), "parent", None), "connection_file", None)
    return PurePath(connection).stem.removeprefix("kernel-") if connection else None


def cell_id(shell: Any) -> str | None:
    """JupyterLab's id of the running cell, which outlasts edits."""
    request = getattr(shell, "parent_header", None)
    found = request.get("metadata", {}).get("cellId") if isinstance(request, dict) else None
    return found if isinstance(found, str) else None


def notebook_path() -> str | None:
    """As it was when the kernel started. Programs that the notebook runs are told it too."""
    return os.environ.get("JPY_SESSION_NAME") or None


def cell_label(execution_count: object) -> str:
    return f"Cell {execution_count}"


def cell_sources() -> dict[str, CellSource]:
    """By the file name that their code was compiled under."""
    shell = current_shell()
    if shell is None:
        return {}
    return _sources(len(getattr(shell.compile, "_filename_map", ())), len(shell.history_manager.input_hist_raw))


@functools.lru_cache(maxsize=1)
def _sources(compiled_count: int, run_count: int) -> dict[str, CellSource]:
    """Asked for every second. The counts are only the cache's key: nothing else changes the answer."""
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
