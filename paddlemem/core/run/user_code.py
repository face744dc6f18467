"""Which code is the user's own, and its source."""

import functools
import linecache
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from paddlemem.core import files
from paddlemem.core.run import installed
from paddlemem.core.run.records import Frame
from paddlemem.core.unpatched import os

RawFrame = tuple[str, str, int]  # function, file, line

OWN_FOLDER = str(Path(__file__).parents[2]) + os.sep
TIMED_FILES = ("<timed exec>", "<timed eval>")
_LONGEST_SOURCE = 200
# What is above these only started the code: IPython, pytest, or the parent that a worker was forked from.
_RUNNERS = {"run_code": "interactiveshell.py", "_worker_loop": "worker.py", "_run_test": "marked.py"}


@dataclass(frozen=True)
class CellSource:
    label: str
    lines: tuple[str, ...]
    skipped_lines: int = 0  # those above the compiled code, when it is a magic's body


@dataclass(frozen=True)
class UserCode:
    """Says whose a file is without touching the disk, so it can do so during a heap snapshot, or in another process."""

    library_folders: tuple[str, ...]  # with a closing separator; also single files, where a folder is shared
    cells: dict[str, CellSource]  # by the file name that their code was compiled under, oldest first
    reads_files: bool = True  # not for a run that may be anyone's, and could name any file
    import_roots: tuple[str, ...] = ()  # the folders that libraries are imported from, inner before outer
    script: str = ""  # the file that Python was told to run, which is the user's program wherever it lies

    @classmethod
    def of_this_process(cls, cells: dict[str, CellSource]) -> "UserCode":
        found = installed.in_this_process()
        return cls(found.paths, cells, import_roots=found.roots, script=_script())

    def has(self, file: str) -> bool:
        if file in self.cells:
            return True
        if (is_users := self._answers.get(file)) is None:
            is_source = file.endswith((".py", ".ipy")) and not file.startswith(("<", OWN_FOLDER))
            is_users = is_source and not os.path.normpath(file).startswith(self.library_folders)
            self._answers[file] = is_users = is_users or file == "<stdin>"
        return is_users or (file == self.script != "")

    @functools.cached_property
    def _answers(self) -> dict[str, bool]:
        return _answers_for(self.library_folders)

    def describe(self, frame: RawFrame) -> Frame:
        function, file, line = frame
        if cell := self.cells.get(file):
            shown, source = cell.label, cell.lines[line - 1] if 0 < line <= len(cell.lines) else ""
        else:
            shown = file if self.has(file) else self._as_imported(file)
            source = _source_line(file, line) if self.reads_files else ""
        return Frame(function, shown, line, source.strip()[:_LONGEST_SOURCE] or None, self.has(file))

    def _as_imported(self, file: str) -> str:
        """A library's file is known by its path in the library, such as `paddle/io/reader.py`."""
        path = os.path.normpath(file)
        return next((path.removeprefix(root) for root in self.import_roots if path.startswith(root)), file)

    def in_its_cell(self, frame: RawFrame) -> RawFrame:
        """A function that was defined under `%%time` may be from any cell, so only top-level code is placed."""
        function, file, line = frame
        if file not in TIMED_FILES:
            return frame
        if (cell := self.cells.get(file)) and function == "<module>":
            return function, file, line + cell.skipped_lines
        return function, "<timed>", line


@functools.lru_cache(maxsize=2)
def _answers_for(_library_folders: tuple[str, ...]) -> dict[str, bool]:
    return {}


def _source_line(file: str, line: int) -> str:
    """linecache would open the file in a way that the program can close. It does know code that is in no file."""
    try:
        lines = _lines_of(file, os.stat(file).st_mtime_ns)
    except (OSError, ValueError):
        lines = linecache.getlines(file) if file in linecache.cache else []
    return lines[line - 1] if 0 < line <= len(lines) else ""


@functools.lru_cache(maxsize=32)
def _lines_of(file: str, _changed_ns: int) -> list[str]:
    return files.read_source(file).split("\n")


def _script() -> str:
    """Not a module run with `-m`: that is how kernels, launchers and test runners start."""
    main = getattr(sys.modules.get("__main__"), "__dict__", {})
    file = main.get("__file__")
    return file if type(file) is str and file.endswith(".py") and main.get("__spec__") is None else ""


def first_below_runner(outermost_first: Sequence[RawFrame]) -> int:
    runners = [i for i, (name, file, _) in enumerate(outermost_first) if _RUNNERS.get(name) == os.path.basename(file)]
    return runners[-1] + 1 if runners else 0


def shown_frames(outermost_first: Sequence[RawFrame]) -> list[RawFrame]:
    """Without paddlemem's own frames and those that only started the code."""
    below = outermost_first[first_below_runner(outermost_first) :]
    return [frame for frame in below if not frame[1].startswith(OWN_FOLDER)]
