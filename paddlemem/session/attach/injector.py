"""Runs Python code in another process, through memray's injector.

That is done from a process and a session of its own. A debugger that is killed leaves its breakpoints in the target,
which then dies of them, so it must be out of reach of Ctrl-C and of whatever kills `paddlemem attach`.
"""

import contextlib
import os
import re
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from paddlemem.core.environment import RUN_VARIABLE, python_path_without_boot
from paddlemem.core.spawn import hidden_from_debugger, python_calling
from paddlemem.core.unpatched import json
from paddlemem.system.process_tree import processor_s_of_children

ASLEEP = "paddlemem:asleep"
# The debugger waits for the target to allocate. An idle gunicorn worker does so every 15 seconds.
LONGEST_WAIT_S = 35.0
# By then the debugger has done all but wait.
_SETTLED_AFTER_S = 5.0
_POLL_S, _AT_REST_S = 0.1, 1.0
_CALLS_NOTHING = re.compile(r"p [^(]*$|set unwind|sharedlibrary |info ")


class Injection:
    def __init__(self, pid: int, code: str) -> None:
        environment = {**os.environ, "PYTHONPATH": python_path_without_boot(), "DEBUGINFOD_URLS": ""}
        environment.pop(RUN_VARIABLE, None)
        with hidden_from_debugger():
            self._helper = subprocess.Popen(
                python_calling(__name__, pid),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env=environment,
                start_new_session=True,
            )
        if self._helper.stdin:
            with contextlib.suppress(BrokenPipeError):
                self._helper.stdin.write(json.dumps(code).encode() + b"\n")
                self._helper.stdin.flush()

    def fault(self, giving_up: threading.Event) -> str:
        """Waits. Empty if the code ran to its end."""
        while self._helper.stdout and not select.select([self._helper.stdout], [], [], _POLL_S)[0]:
            if giving_up.is_set():
                break
        return self._helper.communicate()[0].decode(errors="replace").strip()


def main(pid: str) -> None:
    """The code is the first line of its input, whose end says that nobody waits any more. It prints what went wrong."""
    from memray._errors import MemrayCommandError
    from memray.commands import attach

    code, command, gave_up = json.loads(sys.stdin.readline()), attach.AttachCommand(), threading.Event()
    threading.Thread(target=_end_debugger_if_it_only_waits, args=(int(pid), gave_up), daemon=True).start()
    try:
        with tempfile.NamedTemporaryFile("w", suffix=".gdb") as script:
            print(_without_early_calls(attach.GDB_SCRIPT.read_text()), file=script, flush=True)
            attach.GDB_SCRIPT = Path(script.name)
            channel = command.inject_control_channel(command.resolve_debugger("auto"), int(pid))
        with channel:
            channel.settimeout(LONGEST_WAIT_S)
            channel.sendall(code.encode())
            channel.shutdown(socket.SHUT_WR)
            fault = channel.makefile(errors="replace").read()
    except (MemrayCommandError, OSError) as error:
        fault = ASLEEP if gave_up.is_set() else str(error)
    sys.stdout.write(fault)


def _without_early_calls(script: str) -> str:
    """memray's script for gdb calls functions wherever the target happened to stop, before it waits for a safe place.

    Inside `malloc` that deadlocks the target. Inside a matrix product, gdb 13 on an AMD processor changes the result.
    """
    before, first_breakpoint, rest = script.partition("\nb ")
    return "\n".join(filter(_CALLS_NOTHING.match, before.splitlines())) + first_breakpoint + rest


def _end_debugger_if_it_only_waits(pid: int, gave_up: threading.Event) -> None:
    """Only a signal to the target makes it take its breakpoints out, and SIGCONT does nothing else to that."""
    time.sleep(_SETTLED_AFTER_S)
    select.select([sys.stdin], [], [], LONGEST_WAIT_S - _SETTLED_AFTER_S)
    # While it calls a function in the target it must be left to finish, and then it uses the processor.
    used_s = None
    while (now_s := processor_s_of_children()) is not None:
        if now_s == used_s:
            gave_up.set()
            os.kill(pid, signal.SIGCONT)
        used_s = now_s
        time.sleep(_AT_REST_S)
