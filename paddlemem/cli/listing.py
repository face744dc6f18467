"""`paddlemem list`: the runs in a folder."""

import contextlib
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from paddlemem.analysis.analyse import analyse
from paddlemem.core.errors import PaddlememError, cannot_read
from paddlemem.core.i18n import LANGUAGES, Translator
from paddlemem.core.run.codec import from_json
from paddlemem.core.run.folder import MANIFEST, RunFolder, size_of
from paddlemem.core.run.reader import read_run
from paddlemem.core.run.records import Manifest
from paddlemem.render.panel import summarise
from paddlemem.render.panel_data import Summaries
from paddlemem.render.terminal import join_blocks, text_table
from paddlemem.render.words import units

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
        raise cannot_read(given, error) from None
    runs = [run for path in _with_manifest(folder, _DEPTH) if (run := _listed(path))]
    return sorted(runs, key=lambda run: (run.manifest.started_unix_s if run.manifest else 0, run.path))


def as_text(runs: Sequence[Listed], say: Translator) -> str:
    if not runs:
        return say("There are no runs in this folder or two levels below it.")
    headings = [say("Run"), say("Started"), say("Duration"), say("Verdict"), say("On disk")]
    total = say(
        "{size} in all. paddlemem never deletes a run unasked; delete its folder when you are done with it.",
        size=units.size(sum(run.size_bytes for run in runs)),
    )
    return join_blocks(text_table([headings, *(_cells(run, say) for run in runs)], may_wrap=False), total)


def _cells(run: Listed, say: Translator) -> list[str]:
    if not (run.manifest and run.summaries):
        return [str(run.path), "", "", say("cannot be read"), units.size(run.size_bytes)]
    summary = run.summaries[say.lang]
    badges = [summary.badge, summary.crash_badge, say("running") if summary.is_live else ""]
    return [
        str(run.path),
        time.strftime("%Y-%m-%d %H:%M", time.localtime(run.manifest.started_unix_s)),
        units.duration(summary.duration_s, say),
        say.commas(badges),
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
        return Listed(path, size_of(path), folder.manifest, _final_summaries(folder) or _analysed(folder))
    except PaddlememError:
        return Listed(path, size_of(path)) if any(path.glob("watcher-*.jsonl")) else None


def _final_summaries(folder: RunFolder) -> Summaries | None:
    """The monitor's, which spare reading a long run."""
    with contextlib.suppress(OSError, ValueError):
        summaries = from_json(Summaries, folder.summary.read_bytes())
        if summaries.keys() >= set(LANGUAGES) and not summaries["en"].is_live:
            return summaries
    return None


def _analysed(folder: RunFolder) -> Summaries:
    return summarise(analyse(read_run(folder)))
