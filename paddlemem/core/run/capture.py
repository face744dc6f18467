"""The hand-over of a capture from a probe to the monitor, through the local folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from paddlemem.core import files
from paddlemem.core.run.codec import from_json, to_json
from paddlemem.core.run.user_code import UserCode

TracerName = Literal["memray", "tracemalloc"]

_MOST_CAPTURES = 6
# Many growing workers must not keep the training process from its turn.
_KEPT_FROM_WORKERS = 2


@dataclass(frozen=True)
class Mark:
    at_s: float
    is_after_span: bool
    sizes: tuple[tuple[int, int], ...]  # a stack's number, and the bytes that it holds


@dataclass(frozen=True)
class Marks:
    """tracemalloc's capture. memray has a format of its own."""

    start_s: float
    stacks: tuple[tuple[tuple[str, int], ...], ...]  # files and lines, innermost first
    marks: tuple[Mark, ...]


@dataclass(frozen=True)
class CaptureInfo:
    """Written beside the capture when it opens, so that it outlives a kill, and again when it closes."""

    pid: int
    worker_of: int | None
    unix_origin_s: float  # memray stamps wall-clock times
    closed: bool
    last_step_s: float | None  # None if too few steps fell in the window to end it at one
    code: UserCode
    tracer: TracerName

    def save(self, capture: Path) -> None:
        files.replace_file(info_path(capture), to_json(self))

    @classmethod
    def load(cls, capture: Path) -> "CaptureInfo":
        return from_json(cls, info_path(capture).read_bytes())


def capture_path(local: Path, pid: int, at_s: float) -> Path:
    return local / f"{at_s:013.3f}-{pid}.capture"


def info_path(capture: Path) -> Path:
    return capture.with_suffix(".info")


def claim(capture: Path, is_worker: bool = False) -> bool:
    """Takes one of the places on disk that all the run's processes share. Deleting the capture frees it."""
    files.write_in_place(capture, b"")
    taken = sum(name.endswith(".capture") for name in files.names_in(capture.parent))
    if taken <= _MOST_CAPTURES - is_worker * _KEPT_FROM_WORKERS:
        return True
    files.remove(capture)
    return False


def waiting_captures(local: Path) -> list[Path]:
    return sorted(info.with_suffix(".capture") for info in local.glob("*.info"))
