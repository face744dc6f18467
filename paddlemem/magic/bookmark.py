"""Remembers a notebook's latest run across restarts of its kernel, in IPython's own folder."""

import contextlib
import hashlib
import os
from pathlib import Path
from typing import Any

from paddlemem.session.notebook import kernel_id, notebook_path


class Bookmark:
    def __init__(self, shell: Any) -> None:
        # A restart keeps the id. Newer servers also tell the notebook's path, which outlasts a shutdown.
        kernel = kernel_id(shell)
        notebook = kernel and (notebook_path() or kernel)
        name = hashlib.sha256(os.fsencode(notebook or "")).hexdigest()[:24]
        self._path = Path(shell.ipython_dir, "paddlemem", name) if notebook else None

    def begin(self, run: Path) -> None:
        if self._path:
            with contextlib.suppress(OSError):
                self._path.parent.mkdir(exist_ok=True)
                self._path.write_bytes(os.fsencode(run))
                self._path.with_suffix(".unseen").touch()

    def run(self) -> Path | None:
        with contextlib.suppress(OSError):
            return Path(os.fsdecode(self._path.read_bytes())) if self._path else None
        return None

    @property
    def is_unseen(self) -> bool:
        return bool(self._path and self._path.with_suffix(".unseen").exists())

    def mark_seen(self) -> None:
        if self._path:
            with contextlib.suppress(OSError):
                self._path.with_suffix(".unseen").unlink()
