"""Diagnoses a log file, or a job's folder with one for each rank."""

import fnmatch
import itertools
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from paddlemem.core.errors import PaddlememError, cannot_read
from paddlemem.core.i18n import N_
from paddlemem.crashlog.diagnose import diagnose, first_among
from paddlemem.crashlog.diagnosis import Diagnosis
from paddlemem.crashlog.reading import blocks_of_file, require_within_limit
from paddlemem.crashlog.rules import host, process

_LOG_NAMES = ("workerlog.*", "serverlog.*", "*.log", "*.out", "*.err", "log*.txt")
_DEPTH, _MOST_ENTRIES = 3, 2000  # a folder with more entries is a data set
_OTHER_JOB_S = 24 * 3600  # a log that ended this long before the newest is of another job
_RANK_SILENT = host.lacking_ram(
    N_("This rank's log just ends, while the others were stopped. It was probably killed for RAM."),
    N_(
        'The launcher prints "code -9" if it was killed. Then use fewer workers or a smaller batch, or look for a leak.'
    ),
)


def diagnose_stream(file: BinaryIO, name: str) -> Diagnosis:
    return diagnose(blocks_of_file(file, name))


def diagnose_path(given: str | os.PathLike[str]) -> Diagnosis:
    path, shown = Path(os.path.expanduser(given)), repr(os.fspath(given))
    try:
        if not path.is_dir():
            return _diagnose_file(path, shown)
        if (path / "run.json").exists():
            raise PaddlememError(
                "{path} is a recorded run, which says more than a log: use paddlemem report", path=shown
            )
        logs = _logs_of_job(path)
        if not logs:
            raise PaddlememError(
                "{path} has no log: none of its files is named like {names}", path=shown, names=", ".join(_LOG_NAMES)
            )
        found = [replace(_diagnose_file(log, repr(str(log))), source=log.relative_to(path).as_posix()) for log in logs]
    except OSError as error:
        raise cannot_read(error.filename or os.fspath(given), error) from None
    first = first_among(found)
    # Often only rank 0 prints steps.
    steps = [each.facts.last_step for each in (first, *found) if each.facts.last_step is not None]
    first = replace(first, facts=replace(first.facts, last_step=next(iter(steps), None)))
    return _after_silent_rank(first, found)


def _after_silent_rank(first: Diagnosis, found: list[Diagnosis]) -> Diagnosis:
    """A killed rank prints nothing, while the launcher's SIGTERM leaves a report in every other."""
    silent = [
        each for each in found if each.cause == "none" and not each.is_certain and "workerlog" in (each.source or "")
    ]
    if first.reason in (process.STOPPED, process.PEER_FAILED) and silent:
        facts = replace(silent[0].facts, last_step=first.facts.last_step)
        return replace(silent[0], reason=_RANK_SILENT, cause="host-oom", is_certain=False, facts=facts)
    return first


def _logs_of_job(folder: Path) -> list[Path]:
    """Those in the folder itself, and those of the launcher that ran last below it. Failing both, any below it."""
    logs = sorted(_logs_in(folder, _DEPTH))
    of_ranks = [log for log in logs if log.name.startswith("workerlog")]
    latest = max(of_ranks, key=lambda log: (log.parent == folder, log.stat().st_mtime), default=None)
    logs = [log for log in logs if log.parent in (folder, latest and latest.parent)] or logs
    newest = max((log.stat().st_mtime for log in logs), default=0)
    return [log for log in logs if log.stat().st_mtime > newest - _OTHER_JOB_S]


def _logs_in(folder: Path, depth: int) -> Iterator[Path]:
    for path in itertools.islice(folder.iterdir(), None if depth == _DEPTH else _MOST_ENTRIES):
        name = path.name.removesuffix(".gz")
        # VisualDL's records are named like logs.
        if (
            path.is_file()
            and not name.startswith("vdlrecords")
            and any(fnmatch.fnmatch(name, each) for each in _LOG_NAMES)
        ):
            yield path
        elif depth and path.is_dir() and not name.startswith(".") and os.access(path, os.R_OK | os.X_OK):
            yield from _logs_in(path, depth - 1)


def _diagnose_file(path: Path, shown: str) -> Diagnosis:
    if path.is_char_device() or path.is_block_device():
        raise PaddlememError("{path} is a device, not a log", path=shown)
    require_within_limit(path.stat().st_size, shown)
    with path.open("rb") as file:
        return diagnose_stream(file, shown)
