"""The server's root folder: the runs under it, and the rule that nothing outside it is read."""

import collections
import contextlib
import itertools
import os
import time
from collections.abc import Iterable
from pathlib import Path

from paddlemem.core.errors import PaddlememError
from paddlemem.core.run.folder import DEFAULT_PARENT, MANIFEST, RunFolder

_SKIPPED = {"node_modules", "__pycache__"}
# A folder with more entries is a data set.
_MOST_ENTRIES = 2000
_SWEEP_DEPTH, _SWEEP_FOLDERS = 8, 20_000
_NEAR_DEPTH, _NEAR_FOLDERS = 1, 200
_SWEEP_REST_S, _SWEEP_REST_RATIO = 10.0, 200
_LARGEST_MANIFEST_BYTES = 2**22


class Root:
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self._runs: set[Path] = set()
        self._next_sweep = 0.0

    def find_runs(self, notebooks: Iterable[str]) -> set[Path]:
        """Looks beside open notebooks and known runs each time, and everywhere now and then."""
        self._runs = {run for run in self._runs if os.path.lexists(run / MANIFEST)}
        homes = {self.path, *(home for name in notebooks if (home := self.inside((self.path / name).parent)))}
        near = {*homes, *(home / DEFAULT_PARENT for home in homes), *(run.parent for run in self._runs)}
        for folder in filter(None, map(self.inside, near)):
            self._search(folder, _NEAR_DEPTH, _NEAR_FOLDERS)
        if (started := time.monotonic()) >= self._next_sweep:
            self._search(self.path, _SWEEP_DEPTH, _SWEEP_FOLDERS)
            self._next_sweep = started + max(_SWEEP_REST_S, _SWEEP_REST_RATIO * (time.monotonic() - started))
        return set(self._runs)

    def inside(self, path: Path) -> Path | None:
        """Where the path really leads, if that is under the root and not hidden."""
        with contextlib.suppress(OSError, ValueError, RuntimeError):
            real = path.resolve()
            if not any(part.startswith(".") for part in real.relative_to(self.path).parts):
                return real
        return None

    def label(self, path: Path) -> str | None:
        """As Jupyter names it."""
        real = self.inside(path)
        return real.relative_to(self.path).as_posix() if real else None

    def open_run(self, path: Path) -> RunFolder:
        """paddlemem writes only plain files. A link could lead out of the root, and a pipe would never end."""
        real = self.inside(path)
        with contextlib.suppress(OSError):
            if real and (real / MANIFEST).lstat().st_size <= _LARGEST_MANIFEST_BYTES and _is_plain(real):
                return RunFolder.open(real)
        raise PaddlememError("no such run under this server's folder, or it holds a link")

    def _search(self, start: Path, depth: int, most_folders: int) -> None:
        waiting = collections.deque([(start, depth)])
        while waiting and most_folders:
            folder, left = waiting.popleft()
            most_folders -= 1
            if os.path.lexists(folder / MANIFEST):
                self._runs.add(folder)
            if left and not os.path.lexists(folder / "pyvenv.cfg"):
                waiting += ((inner, left - 1) for inner in _folders_in(folder) if inner not in self._runs)


def _folders_in(folder: Path) -> list[Path]:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        some = itertools.islice(entries, None if folder.name == DEFAULT_PARENT else _MOST_ENTRIES)
        names = [entry.name for entry in some if entry.is_dir(follow_symlinks=False)]
        if any(name.endswith(".dist-info") for name in names):
            names = [name for name in names if not _is_library(folder / name)]
        return [folder / name for name in names if name not in _SKIPPED and not name.startswith(".")]
    return []


def _is_library(folder: Path) -> bool:
    """In a folder that something was installed to. The metadata is not read, since it may be anyone's."""
    return folder.suffix == ".dist-info" or os.path.lexists(folder / "__init__.py")


def _is_plain(folder: Path) -> bool:
    with contextlib.suppress(FileNotFoundError), os.scandir(folder) as entries:  # the scratch folder goes at the end
        return all(
            _is_plain(folder / entry.name)
            if entry.name == "scratch" and entry.is_dir(follow_symlinks=False)
            else entry.is_file(follow_symlinks=False) or entry.is_dir(follow_symlinks=False)
            for entry in entries
        )
    return True
