"""Chooses which of many objects a walk looks at."""

from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Sequence
from itertools import compress, islice, pairwise
from typing import Any

_GOLDEN_RATIO = 1.6180339887
# Their `len` runs no code of the user's.
_SIZED = frozenset(map(id, (list, dict, set, deque, defaultdict, OrderedDict, bytes, bytearray, str)))
_MOST_OF_A_RARE_CLASS = 4
_MOST_RARE = _MOST_LONG = 64
# A container is long if it has this many times the usual length, and this many items besides.
_LONG = (8, 16)


def spread(count: int, most: int) -> Sequence[int]:
    """Indexes of a sample: one from each equal part, at offsets that fall in step with no pattern in the items."""
    if count <= 2 * most:
        return range(count)
    parts = enumerate(pairwise([part * count // most for part in range(most + 1)]), 1)
    return [start + int(number**2 * _GOLDEN_RATIO % 1 * (end - start)) for number, (start, end) in parts]


def outliers(values: Sequence[Any]) -> set[int]:
    """Indexes of those that a sample would miss, or count many times over: of a rare class, or far longer than most."""
    return survey(values)[0]


def survey(values: Sequence[Any]) -> tuple[set[int], list[int]]:
    """The outliers, and the indexes of all that have a length, shortest first."""
    indexes, classes = range(len(values)), list(map(id, map(type, values)))
    rare = {cls for cls, count in Counter(classes).items() if count <= _MOST_OF_A_RARE_CLASS}
    found = set(islice(compress(indexes, map(rare.__contains__, classes)), _MOST_RARE))
    if not (sized := list(compress(indexes, map(_SIZED.__contains__, classes)))):
        return found, []
    lengths = list(map(len, map(values.__getitem__, sized)))
    by_length = sorted(range(len(sized)), key=lengths.__getitem__)
    least = _LONG[0] * lengths[by_length[len(sized) // 2]] + _LONG[1]
    found.update(sized[place] for place in by_length[-_MOST_LONG:] if lengths[place] > least)
    return found, list(map(sized.__getitem__, by_length))
