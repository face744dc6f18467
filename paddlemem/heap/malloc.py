"""What glibc's malloc holds, and how much of its free memory could go back to the system."""

import ctypes
import mmap
import re
from typing import NamedTuple

from paddlemem.core import proc
from paddlemem.core.descriptors import LIBC

_TOTAL = re.compile(rb'<(?:total|system) type="(fast|rest|mmap|current)"(?: count="\d+")? size="(\d+)"')
_BIN = re.compile(rb'<(?:size|unsorted) from="\d+" to="\d+" total="(\d+)" count="(\d+)"')
_ANONYMOUS_MAPPING = re.compile(r"^(\w+)-(\w+) (r..)p \w+ \S+ 0 *(\[heap\])?$", re.MULTILINE)
# Each heap of a thread's arena begins at a multiple of this.
_HEAP_ALIGNMENT = 64 * 2**20
# As many as are left by the remedy, MALLOC_ARENA_MAX=2.
_KEPT_ARENAS = 2


class _Mallinfo(ctypes.Structure):
    _fields_ = (("counters", ctypes.c_uint * 10),)


class FreeMemory(NamedTuple):
    """Resident, so that what was trimmed before does not count."""

    arenas: int
    in_further_arenas_bytes: int
    trimmable_bytes: int  # besides that


class _Arena(NamedTuple):
    used_bytes: int
    free_bytes: int
    trimmable_bytes: int


def glibc() -> ctypes.CDLL | None:
    """Its calls give up the GIL."""
    try:
        libc = ctypes.CDLL(None)
    except (OSError, TypeError):  # Windows has no library of no name
        return None
    if not hasattr(libc, "malloc_info"):
        return None
    libc.open_memstream.restype = ctypes.c_void_p
    return libc


def totals(libc: ctypes.CDLL) -> dict[bytes, int]:
    """From `malloc_info`, since `mallinfo` overflows and `mallinfo2` is missing before Ubuntu 21.04."""
    return _totals_in(_report(libc).rpartition(b"</heap>")[2])


def free_memory(libc: ctypes.CDLL) -> FreeMemory | None:
    if not (parts := _report(libc).split(b"</heap>")[:-1]):
        return None
    main, *others = (_arena(part, is_main=not index) for index, part in enumerate(parts))
    main_bytes = others_bytes = heap_end = 0
    for start, end, rights, name in _anonymous_mappings():
        if name:
            main_bytes += _resident_bytes(libc, start, end)
        # NumPy's advice on huge pages splits a heap into several mappings.
        elif rights == "rw-" and (start % _HEAP_ALIGNMENT == 0 or start == heap_end):
            others_bytes, heap_end = others_bytes + _resident_bytes(libc, start, end), end
    together = _Arena(*map(sum, zip(_Arena(0, 0, 0), *others, strict=True)))
    further_bytes = sum(sorted(arena.free_bytes for arena in others)[:-_KEPT_ARENAS])
    further_bytes = max(further_bytes - _not_resident_bytes(together, others_bytes), 0)
    in_main, in_others = (
        max(arena.trimmable_bytes - _not_resident_bytes(arena, resident_bytes), 0)
        for arena, resident_bytes in ((main, main_bytes), (together, others_bytes))
    )
    return FreeMemory(1 + len(others), further_bytes, in_main + max(in_others - further_bytes, 0))


def generated_code_bytes(libc: ctypes.CDLL) -> int:
    """Resident. A compiler that works at run time maps this beside malloc."""
    return sum(_resident_bytes(libc, start, end) for start, end, rights, _ in _anonymous_mappings() if "x" in rights)


def used_bytes_wrapped() -> int:
    """Allocates nothing and keeps the GIL, as a forked copy needs. It wraps at 4 GiB, and is 0 under another malloc."""
    if not (mallinfo := getattr(LIBC, "mallinfo", None)):
        return 0
    mallinfo.restype = _Mallinfo
    _, _, _, _, mapped_bytes, _, _, used_bytes, _, _ = mallinfo().counters
    return int(mapped_bytes + used_bytes)


def freed_since(wrapped_bytes: int) -> int:
    return ctypes.c_int(wrapped_bytes - used_bytes_wrapped()).value


def _arena(report: bytes, is_main: bool) -> _Arena:
    """`malloc_trim` returns the whole pages inside free chunks, and the top of the main arena alone."""
    sizes, bins = _totals_in(report), [(int(total), int(count)) for total, count in _BIN.findall(report)]
    free_bytes = sizes[b"fast"] + sizes[b"rest"]
    top_bytes = max(free_bytes - sum(total for total, _ in bins), 0)
    whole_pages_bytes = sum(max(total - count * mmap.PAGESIZE, 0) for total, count in bins)
    return _Arena(sizes[b"current"] - free_bytes, free_bytes, whole_pages_bytes + is_main * top_bytes)


def _not_resident_bytes(arena: _Arena, resident_bytes: int) -> int:
    """All of them are taken to be free ones, so no saving is promised that is not there."""
    return max(arena.used_bytes + arena.free_bytes - resident_bytes, 0)


def _anonymous_mappings() -> list[tuple[int, int, str, str]]:
    found = _ANONYMOUS_MAPPING.findall(proc.process_file("self", "maps"))
    return [(int(start, 16), int(end, 16), rights, name) for start, end, rights, name in found]


def _resident_bytes(libc: ctypes.CDLL, start: int, end: int) -> int:
    pages = bytearray((end - start) // mmap.PAGESIZE)
    libc.mincore(ctypes.c_void_p(start), ctypes.c_size_t(end - start), ctypes.byref(ctypes.c_char.from_buffer(pages)))
    return pages.count(1) * mmap.PAGESIZE


def _totals_in(report: bytes) -> dict[bytes, int]:
    return {kind: int(total) for kind, total in _TOTAL.findall(report)}


def _report(libc: ctypes.CDLL) -> bytes:
    text, size = ctypes.c_void_p(), ctypes.c_size_t()
    stream = ctypes.c_void_p(libc.open_memstream(ctypes.byref(text), ctypes.byref(size)))
    if not stream:
        return b""
    try:
        libc.malloc_info(0, stream)
    finally:
        libc.fclose(stream)
    report = ctypes.string_at(text, size.value)
    libc.free(text)
    return report
