"""`paddlemem watch`: records a process that was started without paddlemem. It is only read, never signalled."""

import contextlib
import signal
import sys
import threading
from collections.abc import Iterator

from paddlemem.display.screens import write_text
from paddlemem.launch import catchable_signals, ending_of
from paddlemem.machine.stranger import Stranger
from paddlemem.options import Options
from paddlemem.session import Session
from paddlemem.view.messages import Messages

_STOPPING_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP")
_POLL_S = 0.1


def watch(pid: int, options: Options) -> None:
    with contextlib.closing(Stranger(pid)) as process, _signals_caught() as stopping:
        session = Session(options, process.name, process.command, watched_pid=pid)
        if options.view != "none":
            say = Messages(session.folder.manifest.lang)
            write_text(sys.stderr, f"paddlemem: {say('watch.begun', pid=pid, name=process.name)}")
        session.watch(pid)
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
