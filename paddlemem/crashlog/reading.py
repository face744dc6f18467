"""A log's bytes as blocks of text, whether it is plain, compressed, a notebook or docker's JSON."""

import bz2
import codecs
import contextlib
import functools
import gzip
import io
import itertools
import json
import lzma
import math
import re
import warnings
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any

from paddlemem.core.errors import PaddlememError, cause_of

BLOCK_SIZE = 2**16
LARGEST_LOG_BYTES = 4 * 2**30

_SAMPLE_BYTES = 2**20
_ENCODINGS = ["utf_8", "utf_16", "gb18030"]
_COMPRESSED: dict[bytes, Callable[[Any], Any]] = {b"\x1f\x8b": gzip.open, b"BZh9": bz2.open, b"\xfd7zXZ": lzma.open}
_ARCHIVES = (b"PK\x03\x04", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf", b"Rar!")
# Logs do have NUL, bell, backspace and escape.
_CONTROL = re.compile("[\x01-\x06\x0e-\x1a\x1c-\x1f]")
_MOST_CONTROL_SHARE = 0.02
_NOTEBOOK = re.compile(r'\s*\{\s*"(?:cells|metadata|nbformat\w*)"\s*:')
_DOCKER = re.compile(r'^\{"log":("(?:[^"\\\n]|\\.)*")[^\n]*\n?', re.MULTILINE)


def blocks_of_text(text: str) -> Iterator[str]:
    return _without_docker(text[start : start + BLOCK_SIZE] for start in range(0, len(text), BLOCK_SIZE))


def blocks_of_file(file: IO[bytes], name: str) -> Iterator[str]:
    import charset_normalizer  # slow to import, and a post-mortem has text already

    chunks = _chunks(_unpacked(file, name), name)
    start = list(itertools.islice(chunks, _SAMPLE_BYTES // BLOCK_SIZE))
    sample = b"".join(start)
    sample = sample.rpartition(b"\n")[0] if len(sample) == _SAMPLE_BYTES else sample  # so that no character is cut
    best = charset_normalizer.from_bytes(sample, cp_isolation=_ENCODINGS, threshold=math.inf).best()
    decoded = codecs.iterdecode(itertools.chain(start, chunks), best.encoding if best else "utf_8", "replace")
    first = next(decoded, "").removeprefix("\ufeff")
    if len(_CONTROL.findall(first)) > _MOST_CONTROL_SHARE * len(first) + 2:
        raise PaddlememError("{name} is not a text file", name=name)
    blocks = itertools.chain([first], decoded)
    is_notebook = _NOTEBOOK.match(first) and '"cell' in first
    return blocks_of_text(_outputs_of("".join(blocks), name)) if is_notebook else _without_docker(blocks)


def require_within_limit(size_bytes: int, name: str) -> None:
    if size_bytes > LARGEST_LOG_BYTES:
        raise PaddlememError(
            "{name} is over the limit of 4 GiB; give its end, as with: tail -c 1G LOG | paddlemem diagnose", name=name
        )


def _unpacked(file: IO[bytes], name: str) -> Any:
    buffered = file if isinstance(file, io.BufferedReader) else io.BufferedReader(file)  # type: ignore[type-var]
    start = buffered.peek(8)
    if start.startswith(_ARCHIVES):
        raise PaddlememError("{name} is an archive; unpack it, and name the log or the folder in it", name=name)
    return next((unpack(buffered) for magic, unpack in _COMPRESSED.items() if start.startswith(magic)), buffered)


def _chunks(file: Any, name: str) -> Iterator[bytes]:
    """A compressed log that a crash cut short is read as far as it goes."""
    size_bytes, pending = 0, b""
    try:
        with contextlib.suppress(EOFError):
            for part in iter(functools.partial(file.read1, BLOCK_SIZE), b""):
                require_within_limit(size_bytes := size_bytes + len(part), name)
                if len(pending := pending + part) >= BLOCK_SIZE:
                    yield pending[:BLOCK_SIZE]
                    pending = pending[BLOCK_SIZE:]
    except (gzip.BadGzipFile, zlib.error, lzma.LZMAError) as error:
        raise PaddlememError("{name} is damaged: {cause}", name=name, cause=cause_of(error)) from None
    yield pending


def _outputs_of(notebook: str, name: str) -> str:
    """In the order in which the cells ran. One that was running when the kernel died has no number."""
    import nbformat

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of cells with no id
            read = nbformat.convert(nbformat.reader.reads(notebook), 4)  # type: ignore[no-untyped-call]
        cells = sorted(read.cells, key=lambda cell: cell.get("execution_count") or math.inf)
        printed = ("".join(map(_text_of, cell.get("outputs", ()))).removesuffix("\n") for cell in cells)
        return "\nIn [ ]:\n".join(filter(None, printed)) + "\n"
    except (ValueError, TypeError, AttributeError, nbformat.ValidationError) as error:
        raise PaddlememError("{name} is damaged: {cause}", name=name, cause=type(error).__name__) from None


def _text_of(output: Any) -> str:
    if output.output_type == "stream":
        return str(output.text)
    if output.output_type == "error":
        return "\n".join(["", *(output.traceback or [f"{output.ename}: {output.evalue}"]), ""])
    return ""  # a cell's result or display may be any text, as its source may


def _without_docker(blocks: Iterable[str]) -> Iterator[str]:
    """Its json-file log has an object on each line, which may lack its start if the file was cut."""
    first = next(rest := iter(blocks), "")
    if not _DOCKER.search(first):
        yield from itertools.chain([first], rest)
        return
    pending = ""
    for block in itertools.chain([first], rest, ["\n"]):
        lines, newline, pending = (pending[-BLOCK_SIZE:] + block).rpartition("\n")
        yield _DOCKER.sub(_logged, lines + newline)


def _logged(line: re.Match[str]) -> str:
    try:
        return str(json.loads(line[1], strict=False))
    except ValueError:
        return line[0]
