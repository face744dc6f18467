"""One attach, from the checks to the result."""

import contextlib
import dataclasses
import re
import sys
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from paddlemem.core.i18n import N_, Phrase
from paddlemem.core.options import Options
from paddlemem.core.run.folder import RunFolder
from paddlemem.core.version import __version__
from paddlemem.session.attach.checks import attachable_processes, cannot_attach
from paddlemem.session.attach.injector import LONGEST_WAIT_S, Injection
from paddlemem.session.profile import Profile
from paddlemem.session.session import Session
from paddlemem.session.watch import STOPPING_SIGNALS, end_watch, signals_caught, wait_for_end
from paddlemem.system.external_process import ExternalProcess
from paddlemem.system.process_tree import ProcessHandle

_PACKAGE = Path(__file__).parents[2]
_LONGEST_DETACH_S, _POLL_S = 30.0, 0.05
_OBSTACLES = {
    "asleep": N_("It did nothing for half a minute. Send it a request while you attach."),
    "recording": N_("paddlemem is already recording it. Wait until that ends."),
    "other_version": N_("Another version of paddlemem has been loaded into it. Attach with that one."),
    "eventlet": N_("eventlet has replaced its threads. Use another kind of worker."),
    "loader": N_("It is a DataLoader's worker. Attach to its parent."),
}


def attach(pid: int, duration_s: float, options: Options, signals: Sequence[str] = STOPPING_SIGNALS) -> Profile:
    # Paddle's op tracer cannot be switched safely among a service's threads, and its output is not ours to redirect.
    options = dataclasses.replace(options, ops=False, tail=False)
    with contextlib.closing(ExternalProcess(pid, must_be_readable=False)) as process:
        pids = attachable_processes(pid)
        with signals_caught(signals) as stopping:
            session = Session(options, process.name, process.command, pid, pids)
            try:
                session.start_monitoring(pid)
                attached = _put_probes_in(session, pids, duration_s, stopping)
            except BaseException:
                _take_probes_out(session.folder, pids)
                session.abandon()
                raise
            session.tell(
                Phrase(
                    "Recording process {pids} ({name}) for {seconds:g} seconds. Ctrl-C ends that sooner. "
                    "The process goes on either way.",
                    pids=", ".join(map(str, attached)),
                    name=process.name,
                    seconds=duration_s,
                )
            )
            wait_for_end(process, stopping, duration_s)
            _take_probes_out(session.folder, pids)
            end_watch(session, process)
    session.finish()
    return session.profile


def _put_probes_in(session: Session, pids: Sequence[int], duration_s: float, stopping: threading.Event) -> list[int]:
    """One at a time, so that a server's other workers go on serving."""
    obstacles = {}
    for index, pid in enumerate(pids):
        # Only for when this process is suspended, and so can neither ask the probes to stop nor be seen to be gone.
        until_s = session.folder.now_s() + duration_s + LONGEST_WAIT_S * (len(pids) - index)
        fault = Injection(pid, _payload(session.folder, until_s)).fault(stopping)
        if fault:
            obstacles[pid] = fault
        if stopping.is_set():
            if len(obstacles) > index:
                raise KeyboardInterrupt  # nothing has been recorded
            return [pid for pid in pids[: index + 1] if pid not in obstacles]
    if len(obstacles) == len(pids):
        raise cannot_attach(pids[0], _obstacle(obstacles[pids[0]]))
    if missed := [pid for pid, fault in obstacles.items() if "paddlemem:loader" not in fault]:
        session.note("not_attached", ", ".join(map(str, missed)))
    return [pid for pid in pids if pid not in obstacles]


def _take_probes_out(folder: RunFolder, pids: Sequence[int]) -> None:
    with contextlib.suppress(OSError):  # without that folder they stop too
        folder.detach_request.touch()
    until = time.monotonic() + _LONGEST_DETACH_S
    for pid in pids:
        while folder.attached_mark(pid).exists() and ProcessHandle(pid).is_alive() and time.monotonic() < until:
            time.sleep(_POLL_S)


def _payload(folder: RunFolder, until_s: float) -> str:
    folders = [str(_PACKAGE.parent), *(str(Path(entry).absolute()) for entry in sys.path if entry)]
    source = (_PACKAGE / "probe" / "attach" / "payload.py").read_text(encoding="utf-8")
    return f"{source}\nmain({folders!a}, {__version__!a}, {str(folder.path)!a}, {until_s!r})"


def _obstacle(fault: str) -> Phrase:
    if (word := re.search(r"paddlemem:(\w+)", fault)) and word[1] in _OBSTACLES:
        return Phrase(_OBSTACLES[word[1]])
    return Phrase("Starting the probe failed ({fault}).", fault=" ".join(fault.split())[:300])
