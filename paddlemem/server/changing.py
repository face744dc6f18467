"""The changes that the panel can make to a run folder. The caller has checked that it is under the root."""

import contextlib
import json
import re
import shutil
from collections.abc import Iterator

from paddlemem.core.errors import PaddlememError, cause_of
from paddlemem.core.files import replace_file
from paddlemem.core.run.folder import MANIFEST, RunFolder

_LONGEST_NAME = 200
_OWN = (
    r"run\.json|summary\.json|report\.html|\.view\.json|\.seen|(?:owner|(?:probe|worker|loader|watcher)-[\d-]+)\.jsonl"
)
# With what a process that was killed while it replaced one has left.
_OWN_FILE = re.compile(rf"{_OWN}|\.(?:{_OWN})\.\d+")
_OWN_FOLDERS = {"scratch": "*", "captures": "*.bin", ".ipynb_checkpoints": "*-checkpoint.*"}


def rename(folder: RunFolder, name: str) -> None:
    """The folder keeps its own name, since scripts and notebooks refer to that."""
    if not 0 < len(name := " ".join(name.split())) <= _LONGEST_NAME:
        raise PaddlememError("a run's name has 1 to {count} characters", count=_LONGEST_NAME)
    with _explained(folder):
        # Not from the manifest, which lacks the keys of a later release.
        fields = {**json.loads((folder.path / MANIFEST).read_bytes()), "name": name, "is_named": True}
        replace_file(folder.path / MANIFEST, json.dumps(fields, separators=(",", ":")) + "\n")


def mark_death_seen(folder: RunFolder) -> None:
    with _explained(folder):
        folder.death_seen.touch()


def delete(folder: RunFolder) -> None:
    """Only what paddlemem wrote. A user may have saved checkpoints there too."""
    with _explained(folder):
        entries = sorted(folder.path.iterdir(), key=lambda entry: entry.name == MANIFEST)  # it stays a run to the last
        for entry in entries:
            pattern = _OWN_FOLDERS.get(entry.name)
            if entry.is_dir() and pattern:
                other = next((inner for inner in entry.iterdir() if not inner.match(pattern)), None)
            else:
                other = None if entry.is_file() and _OWN_FILE.fullmatch(entry.name) else entry
            if other:
                raise PaddlememError(
                    "it also holds {name}, which paddlemem did not write", name=str(other.relative_to(folder.path))
                )
        for entry in entries:
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
        folder.path.rmdir()


@contextlib.contextmanager
def _explained(folder: RunFolder) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise PaddlememError("cannot write {path!r}: {cause}", path=folder.path.name, cause=cause_of(error)) from None
