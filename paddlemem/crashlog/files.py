"""Diagnoses a log file, or a launcher's folder with one for each rank."""

import fnmatch
import os
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from paddlemem.core.errors import PaddlememError, cannot_read
from paddlemem.crashlog import reasons
from paddlemem.crashlog.diagnose import diagnose, first_among
from paddlemem.crashlog.diagnosis import Diagnosis
from paddlemem.crashlog.reading import blocks_of_file, require_within_limit

_LOG_NAMES = ("workerlog.*", "serverlog.*", "*.log", "*.out", "*.err", "log*.txt")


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
        logs = [log for log in sorted(path.iterdir()) if log.is_file() and _has_log_name(log)]
        if not logs:
            raise PaddlememError(
                "{path} has no log: none of its files is named like {names}", path=shown, names=", ".join(_LOG_NAMES)
            )
        found = [replace(_diagnose_file(log, repr(str(log))), source=log.name) for log in logs]
    except OSError as error:
        raise cannot_read(error.filename or os.fspath(given), error) from None
    first = first_among(found)
    # Often only rank 0 prints steps.
    steps = [each.facts.last_step for each in (first, *found) if each.facts.last_step is not None]
    first = replace(first, facts=replace(first.facts, last_step=next(iter(steps), None)))
    return _after_silent_rank(first, found)


def _after_silent_rank(first: Diagnosis, found: list[Diagnosis]) -> Diagnosis:
    """A killed rank prints nothing, while the launcher's SIGTERM leaves a report in every other."""
    silent = [each for each in found if each.cause == "none" and (each.source or "").startswith("workerlog")]
    if first.reason in (reasons.STOPPED, reasons.PEER_FAILED) and silent:
        facts = replace(silent[0].facts, last_step=first.facts.last_step)
        return replace(silent[0], reason=reasons.RANK_SILENT, cause="host-oom", is_certain=False, facts=facts)
    return first


def _has_log_name(path: Path) -> bool:
    return any(fnmatch.fnmatch(path.name, pattern) for pattern in _LOG_NAMES)


def _diagnose_file(path: Path, shown: str) -> Diagnosis:
    if path.is_char_device() or path.is_block_device():
        raise PaddlememError("{path} is a device, not a log", path=shown)
    require_within_limit(path.stat().st_size, shown)
    with path.open("rb") as file:
        return diagnose_stream(file, shown)
