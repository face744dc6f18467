"""The list of runs. The monitor has summed most of them up; the rest are analysed in the background."""

import contextlib
import os
import subprocess
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from paddlemem.core.errors import PaddlememError
from paddlemem.core.run.codec import from_json
from paddlemem.core.run.folder import MANIFEST, RunFolder, size_of
from paddlemem.core.run.owner import is_gone
from paddlemem.core.spawn import python_calling
from paddlemem.render.panel_data import Place, Summaries
from paddlemem.server import changing
from paddlemem.server.root import Root

_MOST_RUNS = 100
_LARGEST_SUMMARY_BYTES = 2**18
# A monitor writes at least this often, and ends its run within seconds of the owner's death.
_SILENT_MONITOR_S, _SILENT_WITHOUT_OWNER_S = 30.0, 8.0
_FIRST_SUMMARY_S = 10.0
_ANALYSE_AGAIN_S = 15.0
_READING_TIMEOUT_S = 120


@dataclass
class _Known:
    version: object
    folder: RunFolder | None  # None for something else that has a file of the manifest's name
    summaries: Summaries = field(default_factory=dict)
    written_unix_s: float = 0.0
    analysis: "Future[Summaries] | None" = None
    analysed_unix_s: float = 0.0
    size_bytes: int = 0

    @property
    def is_live(self) -> bool:
        return any(summary.is_live for summary in self.summaries.values())

    @property
    def has_ended(self) -> bool:
        """The scratch folder goes with a run's last record. It stays if the monitor was killed."""
        return bool(self.folder and not self.folder.scratch.exists()) or bool(self.summaries and not self.is_live)


class Listing:
    def __init__(self, root: Path) -> None:
        self._root = Root(root)
        self._known: dict[Path, _Known] = {}
        self._notebooks: dict[str, str] = {}
        self._analyst = ThreadPoolExecutor(1, "paddlemem-analysis")

    def runs(self, lang: str | None, search: str, notebooks: dict[str, str]) -> dict[str, Any]:
        """Live ones first, then the newest. Without `lang`, each is in the language that it was recorded in.

        `notebooks` are the paths of those that have a kernel, by its id. They tell of one that was renamed.
        The newest are given even if they do not match `search`, since the panel is not their only reader.
        """
        self._notebooks |= notebooks  # remembered, since a kernel that is shut down tells no more
        self._known = {path: self._current(path) for path in self._root.find_runs(notebooks.values())}
        runs = [(known, known.folder) for known in self._known.values() if known.folder]
        runs.sort(key=lambda pair: (pair[0].is_live, pair[1].manifest.started_unix_s), reverse=True)
        matching = [folder.path for known, folder in runs if not search or self._matches(known, folder, search)]
        found = set(matching[:_MOST_RUNS])
        listed = [pair for number, pair in enumerate(runs) if number < _MOST_RUNS or pair[1].path in found]
        for known, folder in listed:
            self._analyse_if_needed(known, folder)
        return {
            "now_unix_s": time.time(),
            "runs": [{**self._entry(known, folder, lang), "matches": folder.path in found} for known, folder in listed],
            "older": len(matching) - len(found),
            "count": len(runs),
            "size_bytes": sum(known.size_bytes for known, _ in runs),
        }

    def page(self, what: str, paths: Sequence[str], lang: str | None) -> bytes:
        return self._read(what, lang or "", *map(self.open, paths))

    def open(self, path: str) -> RunFolder:
        return self._root.open_run(self._root.path / path)

    def delete(self, path: str) -> None:
        folder = self.open(path)
        if folder.path == self._root.path or folder.path != self._root.path / path:
            raise PaddlememError("only a run folder under the server's own can be deleted, and not through a link")
        if not self._current(folder.path).has_ended:
            raise PaddlememError("it is still being recorded")
        changing.delete(folder)

    def _current(self, path: Path) -> _Known:
        """Each of a run's summaries replaces the last, which changes the folder's own time."""
        version, known = (_modified_ns(path), _modified_ns(path / MANIFEST)), self._known.get(path)
        if known and known.version == version and not known.is_live:
            return known
        try:
            folder = self._root.open_run(path)
        except PaddlememError:
            return _Known(version, None)
        known = known or _Known(version, folder)
        known.version, known.folder, known.size_bytes = version, folder, size_of(path)
        with contextlib.suppress(OSError, ValueError), folder.summary.open("rb") as file:
            if (written_unix_s := os.fstat(file.fileno()).st_mtime) != known.written_unix_s:
                known.summaries = from_json(Summaries, file.read(_LARGEST_SUMMARY_BYTES))
                known.written_unix_s, known.analysis = written_unix_s, None
        return known

    def _analyse_if_needed(self, known: _Known, folder: RunFolder) -> None:
        now_unix_s = time.time()
        if known.analysis:
            if known.analysis.done():
                known.summaries, known.analysis = known.analysis.result() or known.summaries, None
                known.analysed_unix_s = now_unix_s
            return
        if known.is_live:
            patience_s = _SILENT_WITHOUT_OWNER_S if is_gone(folder.manifest.owner) else _SILENT_MONITOR_S
            is_due = now_unix_s - known.written_unix_s > patience_s
            is_due &= now_unix_s - known.analysed_unix_s > _ANALYSE_AGAIN_S
        else:
            is_starting = 0 <= now_unix_s - folder.manifest.started_unix_s < _FIRST_SUMMARY_S
            is_due = not (known.summaries or known.analysed_unix_s or is_starting)
        if is_due:
            known.analysis = self._analyst.submit(self._summaries, folder)

    def _summaries(self, folder: RunFolder) -> Summaries:
        try:
            return from_json(Summaries, self._read("summary", "", folder))
        except (PaddlememError, ValueError):
            return {}

    def _read(self, what: str, lang: str, *folders: RunFolder) -> bytes:
        """In another process, which keeps a long run's analysis off the server's GIL and heap."""
        command = python_calling(
            "paddlemem.server.reading", self._root.path, what, lang, *(each.path for each in folders)
        )
        try:
            done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_READING_TIMEOUT_S)
        except (OSError, ValueError, subprocess.TimeoutExpired) as error:
            raise PaddlememError("cannot read the run: {cause}", cause=type(error).__name__) from None
        if done.returncode:
            raise PaddlememError(done.stderr.decode(errors="replace").strip().rpartition("\n")[2])
        return done.stdout

    def _entry(self, known: _Known, folder: RunFolder, lang: str | None) -> dict[str, Any]:
        manifest = folder.manifest
        summary = known.summaries.get(lang or manifest.lang) or known.summaries.get("en")
        places = [
            place
            for suspect in (summary.suspects if summary else ())
            for place in (suspect.kept_at, suspect.allocated_at)
        ]
        return {
            "path": folder.path.relative_to(self._root.path).as_posix(),
            "name": manifest.name,
            "started_unix_s": manifest.started_unix_s,
            "notebook": self._notebook(folder),
            "command": list(manifest.command),
            "size_bytes": known.size_bytes,
            "has_ended": known.has_ended,
            "ended_unix_s": manifest.started_unix_s + (summary.duration_s if summary else 0),
            "is_death_seen": bool(summary and summary.is_alarming) and folder.death_seen.exists(),
            "cell": manifest.cell,
            "summary": summary and asdict(summary),
            "is_unreadable": summary is None and known.analysed_unix_s > 0,
            "files": {place.file: path for place in places if place and (path := self._file(place, folder))},
        }

    def _notebook(self, folder: RunFolder) -> str | None:
        manifest = folder.manifest
        recorded = manifest.notebook and self._root.label(Path(manifest.directory, manifest.notebook))
        return self._notebooks.get(manifest.kernel or "", recorded)

    def _matches(self, known: _Known, folder: RunFolder, search: str) -> bool:
        """Each word is in its name, its paths, its verdict or a suspect's variable."""
        texts = [
            folder.manifest.name,
            folder.path.relative_to(self._root.path).as_posix(),
            self._notebook(folder) or "",
        ]
        for summary in known.summaries.values():
            texts += [summary.badge * summary.has_verdict, summary.crash_badge, *(s.holder for s in summary.suspects)]
        return all(word in "\n".join(texts).casefold() for word in search.casefold().split())

    def _file(self, place: Place, folder: RunFolder) -> str | None:
        path = Path(folder.manifest.directory, place.file)
        return self._root.label(path) if os.path.isfile(path) else None


def _modified_ns(path: Path) -> int | None:
    with contextlib.suppress(OSError):
        return path.lstat().st_mtime_ns
    return None
