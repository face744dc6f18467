"""A log's bytes as blocks of text."""

import codecs
import functools
import itertools
import re
from collections.abc import Iterator
from typing import BinaryIO

from paddlemem.core.errors import PaddlememError

BLOCK_SIZE = 2**16
LARGEST_LOG_BYTES = 4 * 2**30

_PACKED = (b"\x1f\x8b", b"PK\x03\x04", b"BZh9", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf", b"Rar!")
# Logs do have NUL, bell, backspace and escape.
_CONTROLS = bytes([*range(1, 7), *range(14, 27), *range(28, 32)])
_MOST_CONTROL_SHARE = 0.02
_WIDE_NUL_SHARE = 0.6
_THREE_BYTES = re.compile("[\u2000-\u9fff]")


def blocks_of_text(text: str) -> Iterator[str]:
    return (text[start : start + BLOCK_SIZE] for start in range(0, len(text), BLOCK_SIZE))


def blocks_of_file(file: BinaryIO, name: str) -> Iterator[str]:
    start = file.read(BLOCK_SIZE)
    wide = _utf16_in(start)
    if start.startswith(_PACKED):
        raise PaddlememError(
            "{name} is compressed; unpack it, or pipe it in, as with: zcat LOG | paddlemem diagnose", name=name
        )
    narrow = start.decode(wide, "replace").encode() if wide else start
    if len(narrow) - len(narrow.translate(None, _CONTROLS)) > _MOST_CONTROL_SHARE * len(narrow) + 2:
        raise PaddlememError("{name} is not a text file", name=name)
    chunks = _within_limit(itertools.chain([start], iter(functools.partial(file.read, BLOCK_SIZE), b"")), name)
    return codecs.iterdecode(chunks, wide, "replace") if wide else _narrow_blocks(chunks)


def _utf16_in(start: bytes) -> str | None:
    """PowerShell's, whose mark is lost when the start is cut off."""
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    even, odd = (half.count(0) > _WIDE_NUL_SHARE * len(half) for half in (start[::2], start[1::2]))
    return None if even == odd else "utf-16-be" if even else "utf-16-le"


def require_within_limit(size_bytes: int, name: str) -> None:
    if size_bytes > LARGEST_LOG_BYTES:
        raise PaddlememError(
            "{name} is over the limit of 4 GiB; give its end, as with: tail -c 1G LOG | paddlemem diagnose", name=name
        )


def _within_limit(chunks: Iterator[bytes], name: str) -> Iterator[bytes]:
    size_bytes = 0
    for chunk in chunks:
        size_bytes += len(chunk)
        require_within_limit(size_bytes, name)
        yield chunk


def _narrow_blocks(chunks: Iterator[bytes]) -> Iterator[str]:
    """Each block is decoded alone, since on Windows one log can hold both UTF-8 and GBK."""
    rest = b""
    for chunk in chunks:
        lines, gap, after = chunk.rpartition(b"\n" if b"\n" in chunk else b" ")
        block, rest = (rest + lines + gap, after) if gap else (rest + chunk, b"")
        yield _decoded(block)
    yield _decoded(rest)


def _decoded(block: bytes) -> str:
    as_utf8 = block.decode("utf-8", "replace")
    if not (errors := as_utf8.count("\ufffd")):
        return as_utf8
    as_gbk = block.decode("gb18030", "replace")
    # Most Chinese UTF-8 is also valid GBK, so a few bad bytes in much good text do not count.
    good = len(_THREE_BYTES.findall(as_utf8))
    return as_gbk if errors > good and as_gbk.count("\ufffd") < errors else as_utf8
