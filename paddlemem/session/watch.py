"""`paddlemem watch`: records a process that was started without paddlemem. It is only read, never signalled."""

import contextlib
import math
import signal
import threading
import time
from collections.abc import Iterator, Sequence

from paddlemem.core.i18n import Phrase
from paddlemem.core.options import Options
from paddlemem.session.launch import catchable_signals, ending_of
from paddlemem.session.session import Session
from paddlemem.system.external_process import ExternalProcess

STOPPING_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP")
_POLL_S = 0.1


def watch(pid: int, options: Options, duration_s: float = math.inf) -> None:
    with contextlib.closing(ExternalProcess(pid)) as process, signals_caught(STOPPING_SIGNALS) as stopping:
        session = Session(options, process.name, process.command, watched_pid=pid)
        session.tell(
            Phrase(
                "Watching process {pid} ({name}). Ctrl-C ends the watch, and leaves the process alone.",
                pid=pid,
                name=process.name,
            )
        )
        session.start_monitoring(pid)
        wait_for_end(process, stopping, duration_s)
        end_watch(session, process)
    session.finish()


def wait_for_end(process: ExternalProcess, stopping: threading.Event, duration_s: float) -> None:
    until = time.monotonic() + duration_s
    while not (stopping.is_set() or time.monotonic() >= until or process.has_ended_within(_POLL_S)):
        pass


def end_watch(session: Session, process: ExternalProcess) -> None:
    if not process.has_ended_within(0):
        session.end("detached")
    elif (code := process.exit_code()) is None:
        session.end("gone")
    else:
        session.end(*ending_of(code))


@contextlib.contextmanager
def signals_caught(names: Sequence[str]) -> Iterator[threading.Event]:
    caught = threading.Event()
    earlier = {n: signal.signal(n, lambda *_: caught.set()) for n in catchable_signals(names)}
    try:
        yield caught
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
