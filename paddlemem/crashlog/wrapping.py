"""Joins the lines that a console has wrapped. Lines keep their numbers."""

import itertools
import re

from rich.cells import cell_len

_WIDTHS = (80, 120)
# A console that breaks between words leaves the longest line this near its edge.
_NEAR_EDGE = 8
_STARTS_A_LINE = re.compile(
    r"""\s*$ | \s{2,}\S | Traceback\s\(most | \[?\d{2,4}[-/]\d\d[-/\s] | [IWEF]\d{4}\s\d\d:
    | \d{1,3}\s{2,} | -{10} | \*{3}\s | \$\s
    | (?:[a-z_]+\.)*(?:[A-Z]\w+Error|Error|Exception|Killed|Aborted|Segmentation\sfault|已杀死)(?::\s|\s*$|\s\(core)""",
    re.VERBOSE,
)
_DIGITS = str.maketrans("", "", "0123456789")
_LIKE_START = 12


def unwrapped(text: str) -> str:
    lines = text.split("\n")
    longest = max(map(len, lines))
    width = next((width for width in _WIDTHS if width - _NEAR_EDGE <= longest <= width), None)
    if width is None:
        return text
    broken = [
        a
        for a, b in itertools.pairwise(lines)
        if _gap(a, b, width, False) is not None and not _STARTS_A_LINE.match(b) and a.strip("-=* ")
    ]
    # Between words, few lines come out full.
    breaks_words = 2 * sum(cell_len(line) >= width - 1 for line in broken) > len(broken)
    joined, start = lines[:1], 0
    for previous, line in itertools.pairwise(lines):
        gap = _gap(previous, line, width, breaks_words)
        if gap is None or _STARTS_A_LINE.match(line) or _begin_alike(joined[start], line):
            start = len(joined)
            joined.append(line)
        else:
            joined[start] += gap + line
            joined.append("")
    return "\n".join(joined)


def _gap(previous: str, line: str, width: int, breaks_words: bool) -> str | None:
    """What was between the two, or None if the first had space for more."""
    lengths = (len(previous), cell_len(previous))
    if breaks_words:
        # One short of the edge, it has lost a space, or the next character is a wide one.
        return "" if width in lengths else None if width - 1 not in lengths else " " if line[:1].isascii() else ""
    word = line.partition(" ")[0]
    is_long_word = width in lengths and len(previous.rpartition(" ")[2] + word) > width
    return "" if is_long_word else " " if lengths[1] + len(word) >= width else None


def _begin_alike(first: str, second: str) -> bool:
    """As the lines of two steps do."""
    start = second.translate(_DIGITS)[:_LIKE_START]
    return len(start) == _LIKE_START and first.translate(_DIGITS).startswith(start)
