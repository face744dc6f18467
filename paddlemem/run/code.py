"""Which code is the user's own, and its source."""

import linecache
import os
import site
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from paddlemem.run.records import Frame

RawFrame = tuple[str, str, int]  # function, file, line

OWN_FOLDER = str(Path(__file__).parents[1]) + os.sep
TIMED_FILES = ("<timed exec>", "<timed eval>")
_LONGEST_SOURCE = 200
_LIBRARY_FOLDER_NAMES = {"site-packages", "dist-packages", "external-libraries", "to_static_tmp"}
# What is above these only started the code: IPython's machinery, or the parent that a worker was forked from.
_RUNNERS = {"run_code": "interactiveshell.py", "_worker_loop": "worker.py"}


@dataclass(frozen=True)
class CellSource:
    label: str
    lines: tuple[str, ...]
    skipped_lines: int = 0  # those above the compiled code, when it is a magic's body


@dataclass(frozen=True)
class UserCode:
    library_folders: tuple[str, ...]
    cells: dict[str, CellSource]  # by the file name that their code was compiled under, oldest first
    reads_files: bool = True  # not for a run that may be anyone's, and could name any file

    @classmethod
    def of_this_process(cls, cells: dict[str, CellSource]) -> "UserCode":
        paddle_file = getattr(sys.modules.get("paddle"), "__file__", None)
        folders = (*map(os.path.dirname, [os.__file__, *filter(None, [paddle_file])]), *site.getsitepackages())
        return cls(tuple(folder + os.sep for folder in folders), cells)

    def has(self, file: str) -> bool:
        if file in self.cells or file == "<stdin>":
            return True
        if file.startswith(("<", OWN_FOLDER)) or file.startswith(self.library_folders):
            return False
        return file.endswith((".py", ".ipy")) and not _LIBRARY_FOLDER_NAMES.intersection(file.split(os.sep))

    def describe(self, frame: RawFrame) -> Frame:
        function, file, line = frame
        if cell := self.cells.get(file):
            shown, source = cell.label, cell.lines[line - 1] if 0 < line <= len(cell.lines) else ""
        else:
            shown, source = file, linecache.getline(file, line) if self.reads_files else ""
        return Frame(function, shown, line, source.strip()[:_LONGEST_SOURCE] or None, self.has(file))

    def in_its_cell(self, frame: RawFrame) -> RawFrame:
        """A function that was defined under `%%time` may be from any cell, so only top-level code is placed."""
        function, file, line = frame
        if file not in TIMED_FILES:
            return frame
        if (cell := self.cells.get(file)) and function == "<module>":
            return function, file, line + cell.skipped_lines
        return function, "<timed>", line


def first_below_runner(outermost_first: Sequence[RawFrame]) -> int:
    runners = [i for i, (name, file, _) in enumerate(outermost_first) if _RUNNERS.get(name) == os.path.basename(file)]
    return runners[-1] + 1 if runners else 0
