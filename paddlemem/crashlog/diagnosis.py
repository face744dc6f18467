"""Why a run died, as told by its log or its recording."""

from dataclasses import dataclass
from typing import Literal

from paddlemem.core.run.records import Phase
from paddlemem.crashlog.excerpt import Quote
from paddlemem.crashlog.rules.rule import Cause, Reason

Request = Literal["huge", "victim", "late"]


@dataclass(frozen=True)
class Facts:
    """The keys of the JSON."""

    last_step: int | None = None
    phase: Phase | None = None
    op: str | None = None
    device: str | None = None
    requested_bytes: int | None = None
    available_bytes: int | None = None
    signal: str | None = None
    exception: str | None = None
    file: str | None = None
    line: int | None = None
    samples: tuple[int, ...] | None = None


@dataclass(frozen=True)
class LoggedGrowth:
    name: str
    first_bytes: int
    last_bytes: int


@dataclass(frozen=True)
class Program:
    suite: str | None = None  # as core/suites.py names them
    is_inference: bool = False
    is_notebook: bool = False
    server: str | None = None
    command: tuple[str, ...] = ()
    script: str | None = None


@dataclass(frozen=True)
class Diagnosis:
    reason: Reason
    cause: Cause
    is_certain: bool
    facts: Facts = Facts()
    quotes: tuple[Quote, ...] = ()
    native_frames: tuple[str, ...] = ()  # innermost first
    growth: LoggedGrowth | None = None
    request: Request | None = None  # what the failed allocation was
    remarks: tuple[str, ...] = ()  # render/words/crash.py has a sentence for each
    device_bytes: int | None = None  # the whole device's, where the message tells
    program: Program = Program()
    source: str | None = None  # the file in a folder of logs
    strength: int = 0  # of the rule that decided, to compare the logs of several processes
