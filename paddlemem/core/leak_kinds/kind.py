"""What a kind of leak is made of."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Contents:
    """What a heap snapshot found in one holder."""

    items: float
    size_bytes: float
    # Objects by the name of their kind; all "objects"; bytes in "shm", "retained" by views, and "viewed" by those.
    counts: Mapping[str, float]
    family: str  # of the holder's class, as heap/classes.py sorts them
    name: str  # the last part of its path
    parent_family: str
    root: str  # names a root that is no variable, such as "cycle" for garbage


@dataclass(frozen=True, kw_only=True)
class LeakKind:
    name: str  # stored in run folders, and public as a suspect's `kind`
    advice: str
    advice_for_one_value: str = ""  # where that differs from the advice for a container
    contents: str = ""  # says what the holder has, given `count`; by default its class and its items' class are named
    classes: tuple[str, ...] = ()  # as "module.Class". Their instances, and those of subclasses, are counted
    matches: Callable[[Contents], bool] | None = None  # by default, a quarter of the items are counted as this kind
    is_native: bool = False  # what is counted holds memory that cannot be sized from Python
    library: str = ""  # that memory is allocated under this folder, on whichever line calls the library
    is_surprising: bool = False  # so `%paddlemem top` gives the advice too

    def describes(self, found: Contents) -> bool:
        return self.matches(found) if self.matches else found.counts[self.name] >= max(found.items / 4, 0.5)
