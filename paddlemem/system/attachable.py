"""Which processes to put a probe into, and what would stop that. All of it is read from outside."""

import contextlib
import os
import re
import shlex
import sys
from collections.abc import Iterator

import psutil

from paddlemem.core import proc
from paddlemem.core.i18n import Phrase

# In the name of the interpreter's file or of an extension module. The first is not there under uWSGI and the like.
_PYTHON = re.compile(r"/(?:lib)?python(\d)\.(\d+t?)[^/\n]*$|\.cpython-(\d)(\d+t?)[^/\n]*$", re.MULTILINE)
_PADDLE = re.compile(r"/libpaddle\.so|/core_(?:no)?avx\.so")
_NAMESPACES = ("mnt", "net", "pid")
_ACCEPTING = "00010000"  # among a Unix socket's flags
_LISTENING = "0A"  # a TCP socket's state


def processes_to_attach(pid: int) -> list[int]:
    """A server's workers, a launcher's ranks, and the process itself unless it only looks after those."""
    with contextlib.suppress(psutil.Error):
        return list(_serving(psutil.Process(pid), is_root=True)) or [pid]
    return [pid]


def obstacle_in(pid: int) -> Phrase | None:
    try:
        process = psutil.Process(pid)
        if process.uids().effective != os.geteuid():
            return Phrase("It belongs to another user. Run paddlemem as that user: {command}", command=_as_owner(pid))
        apart = [name for name in _NAMESPACES if _namespace(pid, name) != _namespace("self", name)]
        is_stopped = process.status() == psutil.STATUS_STOPPED
    except (psutil.AccessDenied, PermissionError):
        return Phrase("It changed its user, so only root may trace it: {command}", command=_as_owner(pid))
    except (psutil.Error, OSError):
        return Phrase("It has ended.")
    if apart:
        return Phrase(
            "It is in another container, or has namespaces of its own. "
            "Run paddlemem in there, with docker exec or nsenter -a -t {pid}.",
            pid=pid,
        )
    version, own = _python_version(pid), "{}.{}".format(*sys.version_info) + "t" * ("t" in sys.abiflags)
    if version is None:
        return Phrase("It is not a Python process. Give the id of the Python process that holds the memory.")
    if version != own:
        return Phrase(
            "It runs Python {version}, and paddlemem runs on {own}. "
            "Install paddlemem for that version, in any environment; it needs 3.10 or later.",
            version=version,
            own=own,
        )
    if (tracer := re.search(r"^TracerPid:\s+([1-9]\d*)", proc.process_file(pid, "status"), re.MULTILINE)) is not None:
        return Phrase("Process {tracer} is tracing it. End that debugger first.", tracer=tracer[1])
    return Phrase("It is stopped. Let it go on first: kill -CONT {pid}", pid=pid) if is_stopped else None


def _serving(process: psutil.Process, is_root: bool, is_worker: bool = False) -> Iterator[int]:
    if process.pid == os.getpid():
        return
    sockets, command, below = _listening_sockets(process.pid), process.cmdline(), list[int]()
    for child in process.children():
        with contextlib.suppress(psutil.Error):
            is_started_like_a_loaders = child.cmdline() == command or "--multiprocessing-fork" in child.cmdline()
            shares_a_socket = bool(sockets & _listening_sockets(child.pid))
            if shares_a_socket or not is_started_like_a_loaders:
                below += _serving(child, is_root=False, is_worker=shares_a_socket)
    has_paddle = _PADDLE.search(proc.process_file(process.pid, "maps"))
    if has_paddle or (not below and (is_root or is_worker) and _python_version(process.pid)):
        yield process.pid
    yield from below


def _listening_sockets(pid: int) -> set[str]:
    def rows(name: str) -> list[list[str]]:
        return [line.split() for line in proc.process_file(pid, f"net/{name}").splitlines()[1:]]

    inodes = [row[9] for row in rows("tcp") + rows("tcp6") if row[3] == _LISTENING]
    inodes += [row[6] for row in rows("unix") if row[3:4] == [_ACCEPTING]]
    opened = set()
    with contextlib.suppress(OSError):
        for number in os.listdir(f"/proc/{pid}/fd"):
            with contextlib.suppress(OSError):
                opened.add(os.readlink(f"/proc/{pid}/fd/{number}"))
    return opened & {f"socket:[{inode}]" for inode in inodes}


def _python_version(pid: int) -> str | None:
    match = _PYTHON.search(proc.process_file(pid, "maps"))
    return match and ".".join(filter(None, match.groups()))


def _namespace(pid: int | str, name: str) -> str:
    return os.readlink(f"/proc/{pid}/ns/{name}")


def _as_owner(pid: int) -> str:
    """With the right to trace, which a worker that has dropped its privileges asks even of its own user."""
    process = psutil.Process(pid)
    ids = f"--reuid={process.uids().effective} --regid={process.gids().effective} --clear-groups"
    rights = "--inh-caps=+sys_ptrace --ambient-caps=+sys_ptrace"
    return f"sudo setpriv {ids} {rights} {shlex.quote(sys.executable)} -m paddlemem attach {pid}"
