"""What each probe keeps in the scratch folder in case its process crashes, and how that is read afterwards."""

import contextlib
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from paddlemem.core.files import read, write_in_place
from paddlemem.core.run.codec import from_json, to_json
from paddlemem.core.run.records import CrashDump, ThreadStack
from paddlemem.core.run.user_code import OWN_FOLDER, RawFrame, UserCode, shown_frames

T = TypeVar("T")

_TAIL_BYTES = 2**16
_DUMPED_THREAD = re.compile(r"^(Current thread|Thread) 0x(\w+).*\n((?:  .*\n?)*)", re.MULTILINE)
_DUMPED_FRAME = re.compile(r'File "(.*)", line (\d+) in (.*)')


@dataclass(frozen=True)
class OutputFile:
    path: str
    start_bytes: int


@dataclass(frozen=True)
class Heartbeat:
    at_s: float
    steps: int
    is_evaluating: bool
    threads: tuple[ThreadStack, ...]  # with no sources, and under the names that they were compiled with
    files: tuple[OutputFile, ...]
    has_stopped: bool


@dataclass(frozen=True)
class BatchBegun:
    pid: int
    samples: tuple[int, ...]


class CrashFiles:
    def __init__(self, scratch: Path, pid: int) -> None:
        self.pid = pid
        self._heartbeat, self._code, self.fault, self.output = (
            scratch / f"{pid}.{kind}" for kind in ("pulse", "code", "fault", "output")
        )

    @classmethod
    def all_in(cls, scratch: Path) -> "list[CrashFiles]":
        return [cls(scratch, int(path.stem)) for path in sorted(scratch.glob("*.pulse")) if path.stem.isdecimal()]

    def save(self, heartbeat: Heartbeat) -> None:
        overwrite(self._heartbeat, heartbeat)

    def save_code(self, code: UserCode) -> None:
        overwrite(self._code, code)

    def heartbeat(self) -> Heartbeat | None:
        return read_back(self._heartbeat, Heartbeat)

    def last_heartbeat_unix_s(self) -> float:
        return self._heartbeat.stat().st_mtime

    def crash_dump(self, is_gone: bool, within: Path | None = None) -> CrashDump | None:
        if (heartbeat := self.heartbeat()) is None:
            return None
        code, fault = read_back(self._code, UserCode) or UserCode((), {}), _tail_of(self.fault)
        if within:
            code = replace(code, reads_files=False)
        files = [file for file in heartbeat.files if within is None or _is_under(within, file.path)]
        tails = [_tail_of(self.output), *(_tail_of(Path(file.path), file.start_bytes) for file in files)]
        # faulthandler reads the frames of threads that are still running, and can fail at that.
        is_cut_short = fault.count("Fatal Python error") > 1 and "Current thread" not in fault
        output, dumped = "".join(tails), [] if is_cut_short else _dumped_threads(fault, heartbeat, code)
        seen = (_described(t, [(f.function, f.file, f.line) for f in t.frames], code) for t in heartbeat.threads)
        threads = tuple(thread for thread in dumped or seen if thread.frames)
        has_vanished, fault_line = is_gone and not heartbeat.has_stopped, fault.partition("\n")[0]
        return CrashDump(
            heartbeat.at_s,
            self.pid,
            heartbeat.steps,
            heartbeat.is_evaluating,
            has_vanished,
            output,
            fault_line,
            threads,
            is_cut_short,
        )


def batch_file(local: Path, parent_pid: int, worker: int) -> Path:
    return local / f"{parent_pid}-{worker}.batch"


def samples_of_worker(local: Path, pid: int) -> tuple[int, ...]:
    batches = (read_back(path, BatchBegun) for path in local.glob("*.batch"))
    return next((batch.samples for batch in batches if batch and batch.pid == pid), ())


def overwrite(path: Path, value: object) -> None:
    write_in_place(path, as_line(value))


def as_line(value: object) -> bytes:
    return f"{to_json(value)}\n".encode()


def read_back(path: Path, kind: type[T]) -> T | None:
    with contextlib.suppress(OSError, ValueError):
        return from_json(kind, read(path).partition(b"\n")[0])
    return None


def _is_under(folder: Path, path: str) -> bool:
    with contextlib.suppress(OSError, ValueError):
        return not any(part.startswith(".") for part in Path(os.path.realpath(path)).relative_to(folder).parts)
    return False


def _tail_of(path: Path, start_bytes: int = 0) -> str:
    with contextlib.suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                file.seek(max(path.stat().st_size - _TAIL_BYTES, start_bytes))
                return file.read(2 * _TAIL_BYTES).decode(errors="replace")
    return ""


def _dumped_threads(fault: str, heartbeat: Heartbeat, code: UserCode) -> list[ThreadStack]:
    """From faulthandler, with the one that failed first."""
    names, threads = {thread.ident: thread.name for thread in heartbeat.threads}, []
    for heading, ident, lines in sorted(_DUMPED_THREAD.findall(fault), key=lambda found: found[0] == "Thread"):
        frames = [(_unescaped(name), _unescaped(file), int(line)) for file, line, name in _DUMPED_FRAME.findall(lines)]
        if not any(file.startswith(OWN_FOLDER) for _, file, _ in frames[-3:]):
            thread = ThreadStack(names.get(int(ident, 16), ""), int(ident, 16), (), has_failed=heading != "Thread")
            threads.append(_described(thread, frames[::-1], code))
    return threads


def _unescaped(text: str) -> str:
    return re.sub(r"\\(?:x([\da-f]{2})|u([\da-f]{4}))", lambda match: chr(int(match[1] or match[2], 16)), text)


def _described(thread: ThreadStack, frames: list[RawFrame], code: UserCode) -> ThreadStack:
    return replace(thread, frames=tuple(code.describe(code.in_its_cell(frame)) for frame in shown_frames(frames)))
