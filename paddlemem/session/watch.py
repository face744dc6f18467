"""`paddlemem watch`: records a process that was started without paddlemem. It is only read, never signalled."""

import contextlib
import signal
import sys
import threading
from collections.abc import Iterator

from paddlemem.core.i18n import Translator
from paddlemem.core.options import Options
from paddlemem.session.launch import catchable_signals, ending_of
from paddlemem.session.live.screens import write_text
from paddlemem.session.session import Session
from paddlemem.system.external_process import ExternalProcess

_STOPPING_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP")
_POLL_S = 0.1


def watch(pid: int, options: Options) -> None:
    with contextlib.closing(ExternalProcess(pid)) as process, _signals_caught() as stopping:
        session = Session(options, process.name, process.command, watched_pid=pid)
        if options.view != "none":
            say = Translator(session.folder.manifest.lang)
            begun = say(
                "Watching process {pid} ({name}). Ctrl-C ends the watch, and leaves the process alone.",
                pid=pid,
                name=process.name,
            )
            write_text(sys.stderr, f"paddlemem: {begun}")
        session.start_monitoring(pid)
        while not (stopping.is_set() or process.has_ended_within(_POLL_S)):
            pass
        if not process.has_ended_within(0):
            session.end("detached")
        elif (code := process.exit_code()) is None:
            session.end("gone")
        else:
            session.end(*ending_of(code))
    session.finish()


@contextlib.contextmanager
def _signals_caught() -> Iterator[threading.Event]:
    caught = threading.Event()
    earlier = {n: signal.signal(n, lambda *_: caught.set()) for n in catchable_signals(_STOPPING_SIGNALS)}
    try:
        yield caught
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
