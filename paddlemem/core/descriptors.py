"""paddlemem's file descriptors in a process that may close any number and then get it again for a file of its own.

They are given numbers above those that a new file gets, and can be told from the program's, so that the probe
can make `os.close` pass them by. Native code can still close one, which is then noticed before it is used.
"""

import contextlib
import ctypes
import errno
import itertools
import stat
import sys
from collections.abc import Callable, Iterator
from typing import Any

from paddlemem.core.unpatched import get_ident, os, time

AnyPath = str | os.PathLike[str]

# As far as `select` goes, and the usual limit.
_HIGHEST, _KEPT, _MOST_SEARCHED = 1024, 64, 2**16
_F_GETFL, _F_DUPFD_CLOEXEC = 3, 1030 if sys.platform == "linux" else 67
# These flags do nothing to a plain file or a folder, so no program opens one with both.
MARK = getattr(os, "O_ASYNC", 0) | getattr(os, "O_NONBLOCK", 0)
_PLAIN = (stat.S_IFREG, stat.S_IFDIR)
_ATTEMPTS, _FILLERS = 5, 32


def _libc() -> Any:
    """Its calls keep the GIL, for which each of Python's own would have to wait again."""
    try:
        libc = ctypes.PyDLL(None)
    except (OSError, TypeError):  # Windows
        return None
    libc.fcntl.argtypes = (ctypes.c_int, ctypes.c_int)  # Apple's processors pass further arguments another way
    return libc


# Not on first use: loading a library deadlocks against a thread that is walking the loaded ones.
LIBC = _libc()
# Those that stay open, by number. One that is open for a moment has the mark instead.
_listed: dict[int, tuple[int, int] | None] = {}
# The thread in `opening_aside`, whose new descriptors are not listed yet, and how many such openings have begun.
_opening_thread: int | None = None
_openings = 0


class Descriptor:
    """One that stays open."""

    def __init__(self, number: int, moves: bool = True) -> None:
        """Takes it over."""
        self.number = _move_up(number) if moves else number
        _listed[self.number] = self._identity = identity(self.number)
        os.set_inheritable(self.number, False)

    @classmethod
    def open(cls, path: AnyPath, flags: int) -> "Descriptor":
        return cls(open_marked(path, flags))

    @property
    def is_intact(self) -> bool:
        return self._identity is not None and identity(self.number) == self._identity

    def close(self) -> None:
        if self.is_intact:
            os.close(self.number)
        self.forget()

    def forget(self) -> None:
        if _listed.get(self.number) == self._identity:
            _listed.pop(self.number, None)
        self._identity = None


def identity(file: int | AnyPath) -> tuple[int, int] | None:
    try:
        status = os.stat(file)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def open_marked(path: AnyPath, flags: int) -> int:
    """Other threads run while a file is being opened, so native code may have closed it by the time that we get it."""
    for _ in range(_ATTEMPTS):
        if _is_marked(number := os.open(path, flags | MARK | getattr(os, "O_BINARY", 0), 0o666)):
            return _move_up(number)
    raise OSError(errno.EBADF, os.strerror(errno.EBADF), path)


def close_marked(number: int) -> None:
    if _is_marked(number):
        os.close(number)


@contextlib.contextmanager
def opening_aside(list_new: Callable[[int], object] = bool) -> Iterator[None]:
    """Takes the lowest numbers while a library opens files to keep. `list_new` is then told where those may begin.

    Not all up to ours, which would leave the program's other threads with none.
    """
    global _opening_thread, _openings
    if not LIBC:
        yield
        return
    fillers: list[int] = []
    try:
        _opening_thread, _openings = get_ident(), _openings + 1
        fillers.append(open_marked(os.devnull, os.O_RDONLY))
        while len(fillers) == 1 or (len(fillers) <= _FILLERS and 0 <= fillers[-1] < _first_kept() // 2):
            fillers.append(LIBC.fcntl(fillers[0], _F_DUPFD_CLOEXEC, 0))
        yield
        list_new(max(fillers[-1], 0))
    finally:
        for number in filter(_is_marked, fillers):
            LIBC.close(number)
        _opening_thread = None


def adopt_files(first: int, count: int, *paths: AnyPath) -> list[Descriptor]:
    """That many descriptors of `paths`. They lie below `first` only if another thread freed a number meanwhile."""
    wanted, above = set(map(identity, paths)) - {None}, min(LIBC.getdtablesize(), _MOST_SEARCHED)
    numbers = itertools.chain(range(first, first + _KEPT), range(first), range(first + _KEPT, above))
    found = (n for n in numbers if (flags := _flags(n)) >= 0 and flags & MARK != MARK and identity(n) in wanted)
    return [Descriptor(number, moves=False) for number in itertools.islice(found, count)]


def adopt_pipe(first: int) -> list[Descriptor]:
    """Both ends of one that does not block, if there is one among the next few numbers."""
    for ends in itertools.pairwise(range(first, first + _FILLERS // 4)):
        if all(_flags(end) >= 0 and _flags(end) & os.O_NONBLOCK for end in ends) and len(set(map(identity, ends))) == 1:
            return [Descriptor(end, moves=False) for end in ends]
    return []


def programs_own(numbers: range) -> list[int]:
    """Those that are open and are not ours. None of them can become ours until the program closes it."""
    while True:
        openings = _openings
        if _opening_thread in (None, get_ident()):
            found = [number for number in numbers if _is_the_programs(number)]
            if openings == _openings:
                return found
        time.sleep(0.001)


def has_free_descriptors() -> bool:
    """Whether the last numbers that the process may have are still free."""
    most = int(LIBC.getdtablesize()) if LIBC else 0
    return all(_flags(number) < 0 for number in range(max(most - _FILLERS // 2, 0), most))


def is_listed(number: int) -> bool:
    """And still ours."""
    return number in _listed and _listed[number] == identity(number)


def above_ours() -> int:
    return max([_HIGHEST - 1, *_listed]) + 1


def _is_the_programs(number: int) -> bool:
    if (flags := _flags(number)) < 0:
        return False
    if (known := _listed.get(number)) and known == identity(number):
        return False
    try:
        return flags & MARK != MARK or (stat.S_IFMT(os.stat(number).st_mode) not in _PLAIN and _flags(number) == flags)
    except OSError:  # it was ours, and has just been closed
        return False


def _flags(number: int) -> int:
    return int(LIBC.fcntl(number, _F_GETFL))


def _is_marked(number: int) -> bool:
    return not LIBC or ((flags := _flags(number)) >= 0 and flags & MARK == MARK)


def _first_kept() -> int:
    most = min(int(LIBC.getdtablesize()), _HIGHEST)
    return max(most - _KEPT, most // 2)


def _move_up(number: int) -> int:
    if not LIBC or number >= _first_kept() or (moved := LIBC.fcntl(number, _F_DUPFD_CLOEXEC, _first_kept())) < 0:
        return number
    LIBC.close(number)
    return int(moved)


def _after_fork() -> None:
    global _opening_thread
    _opening_thread = None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
