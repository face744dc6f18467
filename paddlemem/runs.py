"""`paddlemem list`: the runs in a folder."""

import contextlib
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from paddlemem.analysis.analyse import analyse
from paddlemem.errors import PaddlememError
from paddlemem.run.codec import from_json
from paddlemem.run.folder import MANIFEST, RunFolder
from paddlemem.run.reader import read_run
from paddlemem.run.records import Manifest
from paddlemem.view import units
from paddlemem.view.messages import CATALOGUES, Messages
from paddlemem.view.panel import summarise
from paddlemem.view.summary import Summaries
from paddlemem.view.terminal import join_blocks, text_table

# As deep as `paddlemem-runs/NAME`.
_DEPTH = 2


@dataclass(frozen=True)
class Listed:
    path: Path
    size_bytes: int
    manifest: Manifest | None = None  # None, like `summaries`, if it cannot be read
    summaries: Summaries | None = None

    def to_dict(self) -> dict[str, Any]:
        summary = self.summaries["en"] if self.summaries else None
        return {
            "path": str(self.path),
            "name": self.manifest and self.manifest.name,
            "started_unix_s": self.manifest and self.manifest.started_unix_s,
            "duration_s": summary and round(summary.duration_s, 3),
            "verdict": summary and summary.state.replace("watching", "inconclusive"),
            "running": summary and summary.is_live,
            "size_bytes": self.size_bytes,
        }


def runs_in(given: str) -> list[Listed]:
    """Oldest first."""
    folder = Path(os.path.expanduser(given))
    try:
        os.scandir(folder).close()
    except OSError as error:
        raise PaddlememError("cannot read {path!r}: {cause}", path=given, cause=error.strerror) from None
    runs = [run for path in _with_manifest(folder, _DEPTH) if (run := _listed(path))]
    return sorted(runs, key=lambda run: (run.manifest.started_unix_s if run.manifest else 0, run.path))


def as_text(runs: Sequence[Listed], say: Messages) -> str:
    if not runs:
        return say("list.empty")
    headings = [say(key) for key in ("list.run", "fact.started", "fact.duration", "column.verdict", "list.on_disk")]
    total = say("list.total", size=units.size(sum(run.size_bytes for run in runs)))
    return join_blocks(text_table([headings, *(_cells(run, say) for run in runs)], may_wrap=False), total)


def _cells(run: Listed, say: Messages) -> list[str]:
    if not (run.manifest and run.summaries):
        return [str(run.path), "", "", say("list.unreadable"), units.size(run.size_bytes)]
    summary = run.summaries[say.lang]
    badges = [summary.badge, summary.crash_badge, say("list.running") if summary.is_live else ""]
    return [
        str(run.path),
        time.strftime("%Y-%m-%d %H:%M", time.localtime(run.manifest.started_unix_s)),
        units.duration(summary.duration_s, say),
        say("list_gap").join(filter(None, badges)),
        units.size(run.size_bytes),
    ]


def _with_manifest(folder: Path, depth: int) -> Iterator[Path]:
    if os.path.lexists(folder / MANIFEST):
        yield folder
    if depth:
        with contextlib.suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.is_dir():
                    yield from _with_manifest(folder / entry.name, depth - 1)


def _listed(path: Path) -> Listed | None:
    """None for another tool's run.json."""
    try:
        folder = RunFolder.open(path)
        return Listed(path, _size_of(path), folder.manifest, _final_summaries(folder) or _analysed(folder))
    except PaddlememError:
        return Listed(path, _size_of(path)) if any(path.glob("watcher-*.jsonl")) else None


def _final_summaries(folder: RunFolder) -> Summaries | None:
    """The watcher's, which spare reading a long run."""
    with contextlib.suppress(OSError, ValueError):
        summaries = from_json(Summaries, folder.summary.read_bytes())
        if summaries.keys() >= CATALOGUES.keys() and not summaries["en"].is_live:
            return summaries
    return None


def _analysed(folder: RunFolder) -> Summaries:
    return summarise(analyse(read_run(folder)))


def _size_of(path: Path) -> int:
    total_bytes = 0
    for folder, _, names in os.walk(path):
        for name in names:
            with contextlib.suppress(OSError):  # a run in progress replaces its files
                total_bytes += os.lstat(os.path.join(folder, name)).st_size
    return total_bytes
