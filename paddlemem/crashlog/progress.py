"""What a log says of training before it failed: its steps, and its own memory figures."""

import bisect
import itertools
import re
from collections import defaultdict
from typing import NamedTuple

from paddlemem.core import trend
from paddlemem.crashlog.diagnosis import LoggedGrowth
from paddlemem.crashlog.figures import size_in

_STEP = re.compile(
    r"""(?<![a-z_/.-])(?:(?:global|train|cur|current)[ _]?)?(?:step|iter|iteration|batch)(?:[ _]?(?:id|idx))?
            ['"]?[ :=\[\#]{1,8}(\d{1,12})(?![\d.]?\d|[a-z])
        | epoch[ :]{0,3}\[[ \d/]{1,15}\][ ]{0,3}\[[ ]{0,9}(\d{1,12})/
        | 第[ ]?(\d{1,12})[ ]?(?:步|批|次迭代) | (?:步数|迭代次数|批次)[ :：]{1,3}(\d{1,12})
        | \|[ ]{1,9}(\d{1,12})/\d{1,12}[ ]\[""",
    re.IGNORECASE | re.VERBOSE,
)
_SERVED = re.compile(r'HTTP/[\d.]{1,3}" 2\d\d\b|rec_res num\b')
_LOSS = re.compile(r"loss|cost|损失", re.IGNORECASE)
_NOT_TRAINING = re.compile(
    r"(?<![a-z_])(?:eval|test|val|valid|validation|best|predict)(?![a-z_])|验证|评估", re.IGNORECASE
)
_LINE_REACH = 200
_FIGURE = re.compile(
    r"((?:mem|rss|\bram\b|vram|显存|内存)[\w]{0,24}(?:[ ](?:used|usage|allocated|reserved))?)['\"]?[ :=：]{1,4}"
    r"(\d{1,15}(?:\.\d{1,20})?[ ]?[KMG])i?B?\b",
    re.IGNORECASE,
)
_WHAT_IS_LEFT = re.compile(r"free|avail|total|limit", re.IGNORECASE)
_NAME_START = re.compile(r"\w{0,24}$")
_FEWEST_FIGURES = 5
_FITTED_POINTS = 64


class Step(NamedTuple):
    at: int
    number: int


def steps_in(text: str) -> list[Step]:
    """Those printed with a loss. Failing that any that rise, since settings also have names like these."""
    found, with_loss = list[Step](), list[Step]()
    matches = list(_STEP.finditer(text))
    edges = [0, *(match.start() for match in matches), len(text)]
    for match, previous, following in zip(matches, edges, edges[2:], strict=False):
        at = match.start()
        before = text[max(at - _LINE_REACH, previous) : at].replace("\v", "\n").rpartition("\n")[2]
        after = text[at : min(at + _LINE_REACH, following)].splitlines()[0]
        if not _NOT_TRAINING.search(before[-60:]):
            found.append(Step(at, int(match[match.lastindex or 0])))
            if _LOSS.search(after) or (_LOSS.search(before) and "global" in match[0]):
                with_loss.append(found[-1])
    return with_loss or (found if any(a.number < b.number for a, b in itertools.pairwise(found)) else [])


def requests_in(text: str) -> list[Step]:
    """Those that a service has answered. Each has a number of its own."""
    return [Step(match.start(), match.start()) for match in _SERVED.finditer(text)]


def growth_in(text: str, end: int) -> LoggedGrowth | None:
    """The figure that rose most, by the rule for recorded runs."""
    series: dict[str, list[int]] = defaultdict(list)
    for match in _FIGURE.finditer(text, 0, end):
        start = _NAME_START.search(text[max(match.start() - 24, 0) : match.start()].rpartition("\n")[2])
        if not _WHAT_IS_LEFT.search(name := (start[0] if start else "") + match[1]):
            series[name].append(size_in(match[2]))
    rising = [LoggedGrowth(name, sizes[0], sizes[-1]) for name, sizes in series.items() if _rises(sizes)]
    return max(rising, key=lambda growth: growth.last_bytes - growth.first_bytes, default=None)


def _rises(sizes: list[int]) -> bool:
    if len(sizes) < _FEWEST_FIGURES:
        return False
    # The rule needs more points than a short log has.
    parts = -(-_FITTED_POINTS // len(sizes))
    levels = [a + (b - a) * part / parts for a, b in itertools.pairwise(sizes) for part in range(parts)]
    fitted = trend.fit(range(len(levels) + 1), [*levels, sizes[-1]])
    return fitted.shape == "rising" and fitted.growth is not None and fitted.growth.start < len(levels) / 2


def steps_between(steps: list[Step], start: int, end: int, enough: int) -> int:
    """How many different ones, up to `enough`. Ranks print the same."""
    seen = set[int]()
    for index in range(bisect.bisect(steps, (start, 0)), bisect.bisect(steps, (end, 0))):
        seen.add(steps[index].number)
        if len(seen) == enough:
            break
    return len(seen)
