"""Finds what would stop an attach, before the target is touched."""

import importlib.util
import shutil
import subprocess
import sys
import threading
from pathlib import Path

from paddlemem.core import proc
from paddlemem.core.errors import PaddlememError
from paddlemem.core.i18n import Phrase
from paddlemem.session.attach.injector import Injection
from paddlemem.system.attachable import obstacle_in, processes_to_attach

_PTRACE_SCOPE = Path("/proc/sys/kernel/yama/ptrace_scope")
_IDLE_PROGRAM = "import select; print(flush=True)\nwhile not select.select([0], [], [], 0.01)[0]: pass"


def attachable_processes(pid: int) -> list[int]:
    pids = processes_to_attach(pid) if sys.platform == "linux" else []
    for each in pids:
        if obstacle := obstacle_in(each):
            raise cannot_attach(each, obstacle)
    if obstacle := obstacle_on_this_machine():
        raise cannot_attach(pid, obstacle)
    return pids


def cannot_attach(pid: int, obstacle: Phrase) -> PaddlememError:
    return PaddlememError(
        "cannot attach to process {pid}. {obstacle} For a verdict with no variables or lines: paddlemem watch {pid}",
        pid=pid,
        obstacle=obstacle,
    )


def obstacle_on_this_machine() -> Phrase | None:
    """Tries the injector on a process of our own, which also finds a debugger that would crash its target."""
    if sys.platform != "linux":
        return Phrase("That works only on Linux.")
    if importlib.util.find_spec("memray") is None:
        return Phrase("That needs memray. Install it with pip install memray.")
    if not (hasattr(sys, "remote_exec") or shutil.which("gdb") or shutil.which("lldb")):
        return Phrase("That needs a debugger. Install one with apt-get install gdb, or conda install gdb.")
    command = [sys.executable, "-I", "-S", "-c", _IDLE_PROGRAM]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as trial:
        try:
            if trial.stdout:
                trial.stdout.readline()
            fault = Injection(trial.pid, "pass").fault(threading.Event())
        finally:
            trial.kill()
    return obstacle_from(fault, proc.read_or_empty(_PTRACE_SCOPE).strip()) if fault else None


def obstacle_from(fault: str, ptrace_scope: str) -> Phrase:
    if "permission" not in fault:
        return Phrase(
            "The debugger failed on a trial process ({fault}). Try a newer gdb.",
            fault=fault.splitlines()[0].rstrip("."),
        )
    if ptrace_scope in ("1", "2"):
        return Phrase(
            "This system lets only root trace a process. Allow it with sudo sysctl kernel.yama.ptrace_scope=0, "
            "or start the container with --cap-add SYS_PTRACE."
        )
    return Phrase("Tracing processes (ptrace) is forbidden here. Start the container with --cap-add SYS_PTRACE.")
