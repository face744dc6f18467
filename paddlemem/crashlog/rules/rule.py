"""What a rule is made of.

A pattern begins with whole words of plain text, by which it is found in a large log. A space stands for any white
space. These named groups become facts: size, available, used, family, index, op, signal, code.
"""

import enum
import functools
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

from paddlemem.core.i18n import N_
from paddlemem.crashlog.excerpt import Cue, words_in

# Public, as the JSON's `cause`.
Cause = Literal[
    "none", "host-oom", "device-oom", "device-occupied", "shm-exhausted", "heap-corruption", "illegal-device-access",
    "data-error", "other-crash", "interrupted", "hung",
]  # fmt: skip
CAUSE_TITLES: dict[Cause, str] = {
    "none": N_("No crash"),
    "host-oom": N_("Out of RAM"),
    "device-oom": N_("Out of device memory"),
    "device-occupied": N_("Device in use"),
    "shm-exhausted": N_("Shared memory full"),
    "heap-corruption": N_("Heap corruption"),
    "illegal-device-access": N_("Illegal device access"),
    "data-error": N_("Bad data"),
    "other-crash": N_("Crash"),
    "interrupted": N_("Stopped"),
    "hung": N_("Hung"),
}
MEMORY_CAUSES: tuple[Cause, ...] = ("host-oom", "device-oom", "device-occupied", "shm-exhausted")
# What a suite may have a setting for. core/suites.py has those.
Setting = Literal["batch", "workers", "no_shm", "classes"]

# Within a set of characters a space stays one.
_SPACE = re.compile(r"(\\.|\[[^\]]*\])| ")


class Strength(enum.IntEnum):
    """The strongest sign decides, and of those the first."""

    EXIT = 1  # says only that something failed
    SYMPTOM = 2  # follows from something else, if the log shows that
    LOST_WORKER = 3
    EVENT = 4
    HINT = 5  # names memory, but not which
    MESSAGE = 6  # names the cause


@dataclass(frozen=True)
class Reason:
    """Why a run died, and what to do next."""

    why: str
    next_step: str = ""
    settings: tuple[Setting, ...] = ()  # by which a suite's user does that
    in_inference: str = ""  # the next step there, if it differs


@dataclass(frozen=True)
class Context:
    """What surrounds the sign that decides."""

    before: str  # since the last step
    after: str  # from the sign on
    groups: Mapping[str, str]
    signal: str | None
    has_run: bool  # a step, or a request
    reasons: frozenset[Reason]  # of all the failure's signs

    @property
    def traceback(self) -> str:
        """The one that the sign is part of."""
        return self.before.rpartition("Traceback (most recent")[2] + self.after[:300]

    def shows(self, pattern: str) -> bool:
        return bool(re.search(pattern, self.before + self.after, re.MULTILINE))


@dataclass(frozen=True)
class Rule:
    """It is found by its patterns or exceptions. Or it `narrows` the reasons of other rules, `when` that holds."""

    reason: Reason
    cause: Cause
    strength: Strength = Strength.EVENT
    patterns: tuple[str, ...] = ()
    exceptions: tuple[str, ...] = ()  # the types that mean the same
    is_certain: bool = True
    is_fatal: bool = False  # no process survives it
    is_warning: bool = False  # one more step shows that the process survived it
    signal: str | None = None
    op: str | None = None  # where the message does not name it
    narrows: tuple[Reason, ...] = ()
    when: Callable[[Context], object] = bool

    @functools.cached_property
    def compiled(self) -> list[re.Pattern[str]]:
        loose = (_SPACE.sub(lambda match: match[1] or r"\s{1,40}", pattern) for pattern in self.patterns)
        return [re.compile(pattern, re.MULTILINE) for pattern in loose]

    @property
    def cues(self) -> list[Cue]:
        return [words_in(re.split(r"[\\(\[.]", pattern, maxsplit=1)[0]) for pattern in self.patterns]


def size(name: str = "size") -> str:
    return rf"(?P<{name}>\d{{1,20}}(?:\.\d{{0,9}})?\s?(?:[kKMGTPE]i?B|B|bytes))"


def shell_says(*words: str) -> tuple[str, ...]:
    """As bash reports a signal: alone on its line, or before the command. zsh has it in lower case, after its name."""
    before = r"(?<![\w'\"=-]{0})(?<![A-Za-z,][ ]{0})"
    after = r"(?=[ \t]{0,3}(?:$|\t|\v|```|: \d{1,2}\b|\((?:core|核心)|[$#>] )|[ \t]{3}"
    after += r"|\s{1,40}(?:\S{0,200}python|nohup|\S{1,99}@\S{1,99}[:$]))"
    in_bash = (each + before.format(each.replace(" ", ".")) + after for each in words)
    return (*in_bash, *(f"zsh: {each.lower()}" for each in words if each.isascii()))
