"""Runs a measurement in a copy of the process that the user's program cannot notice. Linux only.

`os.fork` would run at-fork handlers, send SIGCHLD, and give `os.wait` a child that is not the user's. A `clone`
with no exit signal does none of that. Neither side lets go of the GIL, whose waiters the copy does not have.
"""

import contextlib
import ctypes
import gc
import inspect
import mmap
import platform
import re
import signal
import struct
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from types import FrameType
from typing import Any, NamedTuple

from paddlemem.core import descriptors, proc
from paddlemem.core.run.user_code import OWN_FOLDER
from paddlemem.core.unpatched import os, time


class _SystemCalls(NamedTuple):
    architecture: int  # as seccomp names it
    clone: int
    futex: int
    harmless: tuple[int, ...]  # mmap, mprotect, munmap, brk, mremap, madvise, getpid, exit_group


_CALLS = {
    "x86_64": _SystemCalls(0xC000003E, 56, 202, (9, 10, 11, 12, 25, 28, 39, 231)),
    "aarch64": _SystemCalls(0xC00000B7, 220, 98, (222, 226, 215, 214, 216, 233, 172, 94)),
}.get(platform.machine() if sys.platform == "linux" and sys.maxsize > 2**32 else "")
# With one table of descriptors, a file or socket that the program closes meanwhile is closed.
_CLONE_FILES, _WAIT_FOR_CLONES, _MAP_FIXED = 0x400, 0x40000000, 0x10
_PR_SET_PDEATHSIG, _PR_SET_DUMPABLE, _PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS = 1, 4, 22, 38
_RLIMIT_STACK = 3
_POLL_US = 1000
_SHARED_MAPPING = re.compile(r"^(\w+)-(\w+) .w.s \w+ \S+ \d+ *(.*)", re.MULTILINE)
_DEVICE_FILE = re.compile(r"/dev/(?!shm/|zero)")
_NUMBER = struct.Struct("q")
# The probe wraps it, to make way for the user's profilers.
_set_profile = inspect.unwrap(sys.setprofile)
LIBC = descriptors.LIBC if _CALLS and os.path.exists("/proc/self/maps") else None


def run_in_copy(measure: Callable[[], Iterable[int]], most: int, deadline_s: float) -> list[int] | None:
    """The numbers that `measure` yields in the copy before it ends, fails or is late. None if no copy is safe now."""
    shared = _SHARED_MAPPING.findall(proc.process_file("self", "maps"))
    # memray, which sets both, would write the copy's allocations into the capture of the original.
    is_profiled = sys.getprofile() or threading.getprofile()
    if not (LIBC and _CALLS) or is_profiled or any(_DEVICE_FILE.match(path) for *_, path in shared):
        return None
    with _shared_with_the_copy(LIBC, _NUMBER.size * (most + 1)) as results:
        confinement = _Confinement(LIBC, _CALLS, [(int(start, 16), int(end, 16)) for start, end, _ in shared])

        def work() -> None:
            confinement.enter()
            for count, number in enumerate(measure(), 1):
                _NUMBER.pack_into(results, count * _NUMBER.size, number)
                _NUMBER.pack_into(results, 0, count)

        _run(LIBC, _CALLS, work, deadline_s)
        count, *numbers = (number for (number,) in _NUMBER.iter_unpack(bytes(results)))
    return numbers[:count]


@contextlib.contextmanager
def _shared_with_the_copy(libc: ctypes.PyDLL, size_bytes: int) -> Iterator[Any]:
    """Python's `mmap` would give up the GIL."""
    map_memory, flags = libc["mmap"], mmap.MAP_SHARED | mmap.MAP_ANONYMOUS
    map_memory.restype = ctypes.c_ssize_t
    address = map_memory(*map(ctypes.c_long, (0, size_bytes, mmap.PROT_READ | mmap.PROT_WRITE, flags, -1, 0)))
    if address == -1:
        raise MemoryError
    try:
        yield (ctypes.c_char * size_bytes).from_address(address)
    finally:
        libc.munmap(ctypes.c_void_p(address), ctypes.c_size_t(size_bytes))


def call_on_each(function: Callable[[Any], object], values: Iterable[object]) -> None:
    """Only in the copy, which ends rather than run any Python destructor that the calls set off."""
    _set_profile(_exit_unless_ours)
    for value in values:
        function(value)
    _set_profile(None)


def _exit_unless_ours(frame: FrameType, event: str, _: object) -> None:
    if event == "call" and not frame.f_code.co_filename.startswith(OWN_FOLDER):
        os._exit(0)


def _run(libc: ctypes.PyDLL, calls: _SystemCalls, work: Callable[[], None], deadline_s: float) -> None:
    original, pid, was_collecting = os.getpid(), 0, gc.isenabled()
    clone, arguments = libc.syscall, [ctypes.c_long(each) for each in (calls.clone, _CLONE_FILES, 0, 0, 0, 0)]

    def guard_copy(frame: FrameType, event: str, argument: object) -> None:
        """A signal that another thread takes just before the copy is made would be handled in both."""
        if os.getpid() != original:
            _exit_unless_ours(frame, event, argument)

    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, ())
    try:
        try:
            signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
            gc.disable()
            _set_profile(guard_copy)
            if not (pid := clone(*arguments)):
                work()
        finally:
            if os.getpid() != original:
                os._exit(0)
            _set_profile(None)
            if was_collecting:
                gc.enable()
            signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
        until = time.monotonic() + deadline_s
        while pid > 0 and time.monotonic() < until:
            libc.usleep(_POLL_US)
            pid *= not libc.waitpid(pid, None, os.WNOHANG | _WAIT_FOR_CLONES)
    finally:
        if pid > 0:
            with contextlib.suppress(ChildProcessError):
                if not os.waitpid(pid, os.WNOHANG | _WAIT_FOR_CLONES)[0]:
                    os.kill(pid, signal.SIGKILL)
                    os.waitpid(pid, _WAIT_FOR_CLONES)


class _Confinement:
    """Cuts the copy off from all but its own memory, since native destructors unlink files and count in /dev/shm."""

    def __init__(self, libc: ctypes.PyDLL, calls: _SystemCalls, shared: list[tuple[int, int]]) -> None:
        self._prctl, self._mmap, self._setrlimit, self._shared = libc.prctl, libc.mmap, libc.setrlimit, shared
        instructions = _seccomp_filter(calls)
        self._instructions = ctypes.create_string_buffer(b"".join(instructions))
        self._program = ctypes.create_string_buffer(
            struct.pack("HP", len(instructions), ctypes.addressof(self._instructions))
        )
        self._stack_limits = (ctypes.c_ulong * 2)()
        libc.getrlimit(_RLIMIT_STACK, self._stack_limits)
        self._stack_limits[0] = self._stack_limits[1]  # a chain of graph nodes is freed by recursion

    def enter(self) -> None:
        sys.settrace(None)
        self._set(_PR_SET_PDEATHSIG, signal.SIGKILL)
        self._set(_PR_SET_DUMPABLE, 0)
        self._setrlimit(_RLIMIT_STACK, self._stack_limits)
        self._set(_PR_SET_NO_NEW_PRIVS, 1)
        self._set(_PR_SET_SECCOMP, 2, ctypes.addressof(self._program))
        protection, flags = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_FIXED
        for start, end in self._shared:
            if self._mmap(*map(ctypes.c_long, (start, end - start, protection, flags, -1, 0))) == -1:
                os._exit(0)
        _set_profile(None)

    def _set(self, option: int, first: int, second: int = 0) -> None:
        if self._prctl(option, *map(ctypes.c_ulong, (first, second, 0, 0))):
            os._exit(0)


def _seccomp_filter(calls: _SystemCalls) -> list[bytes]:
    """Other calls fail. A wait for a lock ends the copy, since the thread that held the lock was not copied."""
    load, mask, jump_if_equal, finish = 0x20, 0x54, 0x15, 0x06
    number_at, architecture_at, second_argument_at, futex_wake = 0, 4, 24, 1
    allow, refuse, end = (finish, 0, 0, 0x7FFF0000), (finish, 0, 0, 0x50001), (finish, 0, 0, 0x30000)
    program = [(load, 0, 0, architecture_at), (jump_if_equal, 1, 0, calls.architecture), end, (load, 0, 0, number_at)]
    for number in calls.harmless:
        program += [(jump_if_equal, 0, 1, number), allow]
    program += [(jump_if_equal, 1, 0, calls.futex), refuse]
    program += [(load, 0, 0, second_argument_at), (mask, 0, 0, 0x7F), (jump_if_equal, 0, 1, futex_wake), allow, end]
    return [struct.pack("HBBI", *instruction) for instruction in program]
