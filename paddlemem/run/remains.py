"""What each probe keeps in the scratch folder against its own death, and its reading afterwards."""

import contextlib
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from paddlemem.run.code import OWN_FOLDER, RawFrame, UserCode, first_below_runner
from paddlemem.run.codec import from_json, to_json
from paddlemem.run.records import LastWords, ThreadStack

T = TypeVar("T")

_TAIL_BYTES = 2**16
_DUMPED_THREAD = re.compile(r"^(Current thread|Thread) 0x(\w+).*\n((?:  .*\n?)*)", re.MULTILINE)
_DUMPED_FRAME = re.compile(r'File "(.*)", line (\d+) in (.*)')


@dataclass(frozen=True)
class OutputFile:
    path: str
    start_bytes: int


@dataclass(frozen=True)
class Pulse:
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


class Remains:
    def __init__(self, scratch: Path, pid: int) -> None:
        self.pid = pid
        self._pulse, self._code, self.fault, self.output = (
            scratch / f"{pid}.{kind}" for kind in ("pulse", "code", "fault", "output")
        )

    @classmethod
    def all_in(cls, scratch: Path) -> "list[Remains]":
        return [cls(scratch, int(path.stem)) for path in sorted(scratch.glob("*.pulse")) if path.stem.isdecimal()]

    def save(self, pulse: Pulse) -> None:
        overwrite(self._pulse, pulse)

    def save_code(self, code: UserCode) -> None:
        overwrite(self._code, code)

    def pulse(self) -> Pulse | None:
        return read_back(self._pulse, Pulse)

    def last_pulse_unix_s(self) -> float:
        return self._pulse.stat().st_mtime

    def last_words(self, is_gone: bool, within: Path | None = None) -> LastWords | None:
        if (pulse := self.pulse()) is None:
            return None
        code, fault = read_back(self._code, UserCode) or UserCode((), {}), _tail_of(self.fault)
        if within:
            code = replace(code, reads_files=False)
        files = [file for file in pulse.files if within is None or _is_under(within, file.path)]
        tails = [_tail_of(self.output), *(_tail_of(Path(file.path), file.start_bytes) for file in files)]
        output, dumped = "".join(tails), _dumped_threads(fault, pulse, code)
        seen = (_described(t, [(f.function, f.file, f.line) for f in t.frames], code) for t in pulse.threads)
        threads = tuple(thread for thread in dumped or seen if thread.frames)
        has_vanished, fault_line = is_gone and not pulse.has_stopped, fault.partition("\n")[0]
        return LastWords(
            pulse.at_s, self.pid, pulse.steps, pulse.is_evaluating, has_vanished, output, fault_line, threads
        )


def batch_file(scratch: Path, parent_pid: int, worker: int) -> Path:
    return scratch / f"{parent_pid}-{worker}.batch"


def samples_of_worker(scratch: Path, pid: int) -> tuple[int, ...]:
    batches = (read_back(path, BatchBegun) for path in scratch.glob("*.batch"))
    return next((batch.samples for batch in batches if batch and batch.pid == pid), ())


def overwrite(path: Path, value: object) -> None:
    """In place and in one write. Replacing a file makes some file systems wait for the disk."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, 0o666)
    try:
        os.write(descriptor, f"{to_json(value)}\n".encode())
    finally:
        os.close(descriptor)


def read_back(path: Path, kind: type[T]) -> T | None:
    with contextlib.suppress(OSError, ValueError):
        return from_json(kind, path.read_bytes().partition(b"\n")[0])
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


def _dumped_threads(fault: str, pulse: Pulse, code: UserCode) -> list[ThreadStack]:
    """From faulthandler, with the one that failed first."""
    names, threads = {thread.ident: thread.name for thread in pulse.threads}, []
    for heading, ident, lines in sorted(_DUMPED_THREAD.findall(fault), key=lambda found: found[0] == "Thread"):
        frames = [(_unescaped(name), _unescaped(file), int(line)) for file, line, name in _DUMPED_FRAME.findall(lines)]
        if not any(file.startswith(OWN_FOLDER) for _, file, _ in frames[-3:]):
            thread = ThreadStack(names.get(int(ident, 16), ""), int(ident, 16), (), has_failed=heading != "Thread")
            threads.append(_described(thread, frames[::-1], code))
    return threads


def _unescaped(text: str) -> str:
    return re.sub(r"\\(?:x([\da-f]{2})|u([\da-f]{4}))", lambda match: chr(int(match[1] or match[2], 16)), text)


def _described(thread: ThreadStack, frames: list[RawFrame], code: UserCode) -> ThreadStack:
    shown = [frame for frame in frames[first_below_runner(frames) :] if not frame[1].startswith(OWN_FOLDER)]
    return replace(thread, frames=tuple(code.describe(code.in_its_cell(frame)) for frame in shown))
