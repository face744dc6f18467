"""Cuts a log of any size down to the parts that can matter, and takes off what pasting has added."""

import bisect
import collections
import html
import itertools
import re
import string
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from paddlemem.crashlog.wrapping import unwrapped

Cue = frozenset[bytes]

_LAST_BLOCKS = 8
_MOST_EVEN_BLOCKS = 32
_BEFORE_QUOTE, _LONGEST_QUOTE = 80, 300
_NOT_LETTERS = bytes(byte for byte in range(128) if chr(byte) not in string.ascii_letters)
_TO_SPACES = bytes.maketrans(_NOT_LETTERS, b" " * len(_NOT_LETTERS))
_TERMINAL_CODE = re.compile(r"\x1b\[[\d;?]{0,20}[A-Za-z]|(?:\^\[|\\(?:033|x1b|u001b|e)|[←␛\ufffd])?\[[\d;]{1,20}m")
_UNSEEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufeff\u200b]+")
_ENTITY = re.compile(r"&(?:lt|gt|quot|amp|nbsp|#\d{2,3}|#x27);")
_PREFIX = re.compile(
    r"""(?:^|(?<=\v))(?:[ \t]{0,8}(?:
        >+ | ```\w{0,9}
        | \[(?:rank|node|worker|trainer|default)[ :_-]?\d{1,4}\]:? | (?:rank|node|worker)[ _-]?\d{1,4}[ ]?[:|]
        | \[pod/[\w./-]{1,400}\] | [\w.-]{1,80}[-_]\d{1,3}[ ]{1,40}\|
        | \[\d{1,4},\d{1,4}\]<std(?:out|err)>: | \[\d{1,4}\]:?[ ] | \d{1,4}:[ ]
        | \[?(?:\d{4}[-/]\d\d[-/]\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d{1,9})?(?:Z|[+-]\d\d:?\d\d)?\]?
          (?:[ ]std\w{3}[ ]F)?[ :|-]
    )){1,6}""",
    re.MULTILINE | re.VERBOSE | re.IGNORECASE,
)


class _Block(NamedTuple):
    number: int
    first_line: int
    text: str


@dataclass(frozen=True)
class Quote:
    line: int | None
    text: str


class Excerpt:
    """The log's end, blocks spread evenly over it, and those around the first and last sightings of each cue."""

    def __init__(self, blocks: Iterable[str], cues: Collection[Cue]) -> None:
        parts, self._first_lines = [], []
        for _, run in itertools.groupby(enumerate(_chosen(blocks, cues)), lambda pair: pair[1].number - pair[0]):
            adjoining = [block for _, block in run]
            parts.append(_cleaned("".join(block.text for block in adjoining)) + "\n")
            self._first_lines.append(adjoining[0].first_line)
        self._starts = list(itertools.accumulate(map(len, parts), initial=0))
        self.text = "".join(parts)

    def quote(self, at: int) -> Quote:
        """The line there, or a part of it where line breaks were lost."""
        part = bisect.bisect(self._starts, at) - 1
        start, end = self.text.rfind("\n", 0, at) + 1, self.text.find("\n", at)
        first = start if end - start <= _LONGEST_QUOTE else max(start, at - _BEFORE_QUOTE)
        last = min(end, first + _LONGEST_QUOTE)
        shown = "…" * (first > start) + " ".join(self.text[first:last].split()) + "…" * (last < end)
        return Quote(self._first_lines[part] + self.text.count("\n", self._starts[part], at), shown)


def words_in(text: str) -> Cue:
    """Without its digits a log has few different lines, and each colour code is "[m"."""
    lines = text.encode(errors="replace").translate(None, b"0123456789;\0").replace(b"[m", b" ").split(b"\n")
    return frozenset(b" ".join(set(lines)).translate(_TO_SPACES).split())


def _chosen(texts: Iterable[str], cues: Collection[Cue]) -> list[_Block]:
    last = collections.deque[_Block](maxlen=_LAST_BLOCKS)
    even, stride, line = list[_Block](), 1, 1
    sightings: dict[Cue, list[list[_Block]]] = collections.defaultdict(list)
    latest: list[_Block] = []
    for number, text in enumerate(filter(None, texts)):
        block = _Block(number, line, text)
        line += text.count("\n")
        latest.append(block)
        latest = [*list(last)[-1:], block]
        # One pass for all cues. A pattern for each would take minutes on a large log.
        words = words_in((last[-1].text[-200:] if last else "") + text)
        for cue in filter(words.issuperset, cues):
            sightings[cue].append(latest)
            del sightings[cue][1:-2]
        last.append(block)
        if number % stride == 0:
            even.append(block)
            if len(even) > _MOST_EVEN_BLOCKS:
                even, stride = even[::2], 2 * stride
    around = (block for its in sightings.values() for blocks in its for block in blocks)
    return sorted({block.number: block for block in (*even, *last, *around)}.values())


def _cleaned(text: str) -> str:
    """Lines keep their numbers. A progress bar's carriage return becomes a vertical tab."""
    text = _UNSEEN.sub("", _TERMINAL_CODE.sub("", text.replace("\0", "")))
    text = text.replace("\r\n", "\n").replace("\r", "\v" if "\n" in text else "\n").replace("\xa0", " ")
    text = unwrapped(text)
    return _PREFIX.sub("", _ENTITY.sub(lambda match: html.unescape(match[0]).replace("\n", " "), text))
