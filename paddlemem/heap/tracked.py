"""Lists the objects that the garbage collector tracks, whatever refers to them."""

import gc
import operator
from collections.abc import Callable, Iterator
from itertools import chain, compress
from typing import Any


def tracked_objects(
    is_wanted: Callable[[int], bool], generation: int | None = None, newest: int | None = None
) -> Iterator[Any]:
    """Those whose class's id passes `is_wanted`, a built-in. Hashing the class itself could call its metaclass.

    Read to its end by a built-in, this lists, filters and lets go within one call into C, where no other thread runs.
    That matters for tuples: one that another thread is still building may have no second owner.
    """
    objects: list[Any] = []
    last: Any = operator.itemgetter(slice(-newest, None)) if newest else iter
    listing: Iterator[Any] = filter(None, map(objects.extend, map(last, map(gc.get_objects, [generation]))))
    wanted = compress(objects, map(is_wanted, map(id, map(type, objects))))
    return chain(listing, wanted, filter(None, map(list.clear, [objects])))
