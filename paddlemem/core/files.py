"""Reads and writes whole files from inside the user's process, with nothing that the program can mock or close."""

import contextlib
import ctypes
import errno
from collections.abc import Callable
from importlib.util import decode_source
from typing import TypeVar

from paddlemem.core.descriptors import LIBC, MARK, AnyPath, close_marked, open_marked
from paddlemem.core.unpatched import os, time

T = TypeVar("T")

_CHUNK_BYTES = 2**16
_PAGE_BYTES = 4096
# Made anew for each buffer, the class would be garbage that `gc.collect()` counts.
_Page = ctypes.c_char * _PAGE_BYTES
_REPLACE_RETRIES = 20
_WRITING = os.O_WRONLY | os.O_CREAT


def exists(path: AnyPath) -> bool:
    return os.access(path, os.F_OK)


def remove(path: AnyPath) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)


def read(path: AnyPath) -> bytes:
    return _use(path, os.O_RDONLY, lambda file: b"".join(iter(lambda: os.read(file, _CHUNK_BYTES), b"")))


def read_source(path: AnyPath) -> str:
    """Of a Python file, or nothing."""
    try:
        return decode_source(read(path))
    except (OSError, SyntaxError, ValueError):
        return ""


def names_in(folder: AnyPath) -> list[str]:
    return _use(folder, os.O_RDONLY | os.O_DIRECTORY, os.listdir) if LIBC else os.listdir(folder)


def read_about_self(name: str) -> bytes:
    """A file of /proc/self, or nothing. No disk is behind it, so this keeps the GIL and no other thread runs."""
    if not LIBC or (file := LIBC.open(f"/proc/self/{name}".encode(), os.O_RDONLY | os.O_CLOEXEC | MARK)) < 0:
        return b""
    try:
        chunk, chunks = _Page(), []
        while (size := LIBC.read(file, chunk, _PAGE_BYTES)) > 0:
            chunks.append(chunk.raw[:size])
    finally:
        LIBC.close(file)
    return b"".join(chunks)


def append(path: AnyPath, data: bytearray) -> None:
    """Takes out of `data` what was written. A full disk takes a part without complaint, and refuses the rest."""
    _use(path, _WRITING | os.O_APPEND, lambda file: _write(file, data))


def write_in_place(path: AnyPath, data: bytes) -> None:
    """What the file had beyond that stays. Replacing or cutting a file makes some file systems wait for the disk."""
    _use(path, _WRITING, lambda file: _write(file, bytearray(data)))


def replace_file(path: AnyPath, text: str) -> None:
    """Writes so that a reader sees the old text or the new, never a part."""
    folder, name = os.path.split(path)
    partial, data = os.path.join(folder, f".{name}.{os.getpid()}"), text.encode(errors="replace")
    try:
        _use(partial, _WRITING | os.O_TRUNC, lambda file: _write(file, bytearray(data)))
        _replace(partial, path)
    finally:
        remove(partial)


def _use(path: AnyPath, flags: int, work: Callable[[int], T]) -> T:
    """Begins again if native code closes the file meanwhile."""
    while True:
        file = open_marked(path, flags)
        try:
            return work(file)
        except OSError as error:
            if error.errno != errno.EBADF:
                raise
        finally:
            close_marked(file)


def _write(file: int, data: bytearray) -> None:
    while data:
        del data[: os.write(file, data)]


def _replace(source: AnyPath, target: AnyPath) -> None:
    """Windows refuses while a reader has the target open."""
    for _ in range(_REPLACE_RETRIES if os.name == "nt" else 0):
        with contextlib.suppress(PermissionError):
            return os.replace(source, target)
        time.sleep(0.01)
    return os.replace(source, target)
