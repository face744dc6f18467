"""Carries the journals that workers write in the local folder to the run folder."""

import contextlib
import os

from paddlemem.core import files
from paddlemem.core.run.folder import RunFolder


class LocalJournals:
    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self._carried_bytes: dict[str, int] = {}

    def carry(self) -> None:
        """What the disk refuses is tried again at the next call."""
        with contextlib.suppress(OSError), os.scandir(self._folder.local) as entries:
            for entry in entries:
                if entry.name.endswith(".jsonl") and entry.stat().st_size != self._carried_bytes.get(entry.name):
                    data, target = files.read(entry), self._folder.path / entry.name
                    files.append(target, bytearray(data[target.stat().st_size if target.exists() else 0 :]))
                    self._carried_bytes[entry.name] = len(data)
