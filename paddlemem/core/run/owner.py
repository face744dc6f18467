"""Names a process so that a later reader on the same machine can tell whether it has ended."""

import functools

from paddlemem.core import files, proc
from paddlemem.core.unpatched import os


def this_process() -> str | None:
    place = _machine_and_namespace()
    return place and f"{place} {os.getpid()} {_start_ticks(os.getpid())}"


def pid_of(owner: str) -> int:
    return int(owner.split(" ")[-2])


def is_gone(owner: str | None) -> bool:
    """False where that cannot be told."""
    pid, ticks = ["", *(owner or "").split(" ")][-2:]
    return is_of_this_machine(owner) and pid.isdecimal() and _start_ticks(int(pid)) != ticks


def is_of_this_machine(owner: str | None) -> bool:
    return (owner or "").partition(" ")[0] == _machine_and_namespace()


@functools.cache
def _machine_and_namespace() -> str | None:
    try:
        return files.read("/proc/sys/kernel/random/boot_id").decode().strip() + os.readlink("/proc/self/ns/pid")
    except OSError:
        return None


def _start_ticks(pid: int) -> str | None:
    fields = proc.stat_fields(proc.process_file(pid, "stat"))
    return fields[proc.START_TICKS] if fields and fields[proc.STATE] != "Z" else None
