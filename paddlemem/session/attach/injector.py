"""Runs Python code in another process, through memray's injector.

That is done from a process and a session of its own. A debugger that is killed leaves its breakpoints in the target,
which then dies of them, so it must be out of reach of Ctrl-C and of whatever kills `paddlemem attach`.
"""

import contextlib
import os
import select
import socket
import subprocess
import sys
import threading
import time

from paddlemem.core import proc
from paddlemem.core.environment import RUN_VARIABLE, python_path_without_boot
from paddlemem.core.spawn import hidden_from_debugger, python_calling
from paddlemem.core.unpatched import json
from paddlemem.system.process_tree import ProcessHandle

ASLEEP = "paddlemem:asleep"
# The debugger waits for the target to run Python code. An idle gunicorn worker does so every 15 seconds.
LONGEST_WAIT_S = 35.0
# By then the debugger has done all but wait.
_SETTLED_AFTER_S = 5.0
_POLL_S = 0.1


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
    from memray.commands.attach import AttachCommand

    code, command, gave_up = json.loads(sys.stdin.readline()), AttachCommand(), threading.Event()
    threading.Thread(target=_end_debugger_if_it_only_waits, args=(int(pid), gave_up), daemon=True).start()
    try:
        with command.inject_control_channel(command.resolve_debugger("auto"), int(pid)) as channel:
            channel.settimeout(LONGEST_WAIT_S)
            channel.sendall(code.encode())
            channel.shutdown(socket.SHUT_WR)
            fault = channel.makefile(errors="replace").read()
    except (MemrayCommandError, OSError) as error:
        fault = ASLEEP if gave_up.is_set() else str(error)
    sys.stdout.write(fault)


def _end_debugger_if_it_only_waits(pid: int, gave_up: threading.Event) -> None:
    """At SIGTERM it takes its breakpoints out. While it calls a function in the target, it must be left to finish."""
    time.sleep(_SETTLED_AFTER_S)
    select.select([sys.stdin], [], [], LONGEST_WAIT_S - _SETTLED_AFTER_S)
    own = ProcessHandle(os.getpid()).process
    while own and (debuggers := own.children()):
        if _has_slept_a_while(pid):
            gave_up.set()
            for debugger in debuggers:
                debugger.terminate()
            return


def _has_slept_a_while(pid: int) -> bool:
    states = set()
    for _ in range(10):
        states.update(proc.stat_fields(proc.process_file(pid, "stat"))[:1])
        time.sleep(_POLL_S / 10)
    return states == {"S"}
