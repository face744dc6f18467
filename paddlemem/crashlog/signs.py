"""Finds each place in a log where something went wrong."""

import bisect
import builtins
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from paddlemem.crashlog.rules import RULES, rule_for_signal
from paddlemem.crashlog.rules.process import UNKNOWN_EXCEPTION
from paddlemem.crashlog.rules.rule import Rule, Strength

# Linux's numbers, whichever system reads the log.
_SIGNAL_NUMBERS = {
    1: "HUP",
    2: "INT",
    3: "QUIT",
    4: "ILL",
    6: "ABRT",
    7: "BUS",
    8: "FPE",
    9: "KILL",
    10: "USR1",
    11: "SEGV",
    12: "USR2",
    14: "ALRM",
    15: "TERM",
    24: "XCPU",
}
_SIGNAL_WORDS = {
    "segmentation": "SEGV", "abort": "ABRT", "bus": "BUS", "undefined": "BUS", "illegal": "ILL", "arithmetic": "FPE",
    "floating": "FPE", "terminat": "TERM", "killed": "KILL", "interrupt": "INT", "hangup": "HUP",
}  # fmt: skip
_GLOG_SIGNAL = re.compile(r"(SIG[A-Z]{2,6}) \(@\w{1,20}\)\s$")
_WINDOWS_STATUS = range(0xC0000000, 0xC0010000)
_EXCEPTION_END = re.compile(r"(?:Error|Exception|EnforceNotMet|Interrupt|Empty|StopIteration|\.error)(?=:|\s|$)")
_EXCEPTION_START = re.compile(r"(?:^|(?<=[\s\]^~]))(?:\^C)?(?:\w{1,40}\.){0,6}(\w{1,60})$")
_FRAME = re.compile(r"File \"[^\"\n]{1,300}\", line \d|--> ?\d{1,6} |Traceback \(most recent")
_IN_SOURCE = re.compile(r"\b(?:except|raise|caught|class|import|an?|as|the)\s+$|,\s*$")
_IN_DEBUGGER = re.compile(r"(?:Exception has occurred|发生异常):\s$")
_HANDLED = re.compile(r"Exception ignored|error happened with msg|--- Logging error")
_NEVER_BARE = ("Error", "Exception", "Empty", "error", "Interrupt")
_WRAPPERS = ("FatalError",)
_FRAME_WITHIN, _MESSAGE_WITHIN = 1500, 200
_BY_EXCEPTION = {name: rule for rule in RULES for name in rule.exceptions}


@dataclass(frozen=True)
class Sign:
    at: int
    rule: Rule
    groups: dict[str, str] = field(default_factory=dict)
    signal: str | None = None
    exception: str | None = None


def signs_in(text: str) -> list[Sign]:
    matches = ((rule, match) for rule in RULES for pattern in rule.compiled for match in pattern.finditer(text))
    found = sorted(filter(None, (_sign(rule, match) for rule, match in matches)), key=lambda sign: sign.at)
    starts = [sign.at for sign in found]
    exceptions = []
    for sign in _exceptions(text):
        # An exception that only carries a known message is what that message is.
        index = bisect.bisect_left(starts, sign.at)
        carried = [s for s in found[index : index + 1] if "\n" not in text[sign.at : min(s.at, sign.at + 500)]]
        is_carrier = carried and carried[0].at - sign.at < _MESSAGE_WITHIN and sign.rule is UNKNOWN_EXCEPTION
        is_weak = is_carrier and carried[0].rule.strength != Strength.EXIT
        exceptions.append(replace(sign, rule=_BY_EXCEPTION["Empty"]) if is_weak else sign)
    return sorted([*found, *exceptions], key=lambda sign: sign.at)


def signal_of_exit(code: int) -> str | None:
    if code % 2**32 in _WINDOWS_STATUS:
        return f"0x{code % 2**32:08X}"
    name = _SIGNAL_NUMBERS.get(-code if code < 0 else code - 128) or (code == 247 and "KILL")
    return f"SIG{name}" if name else None


def _sign(rule: Rule, match: re.Match[str]) -> Sign | None:
    groups = {name: value for name, value in match.groupdict().items() if value}
    if groups.get("code") and not int(groups["code"]):
        return None
    named = _named_signal(match, groups)
    if named and rule.signal is None:
        rule = rule_for_signal(named)
    return Sign(match.start(), rule, {**groups, "op": rule.op} if rule.op else groups, named or rule.signal)


def _named_signal(match: re.Match[str], groups: dict[str, str]) -> str | None:
    if "code" in groups:
        return signal_of_exit(int(groups["code"]))
    if glog := _GLOG_SIGNAL.search(match.string[max(match.start() - 40, 0) : match.start()]):
        return glog[1]
    written = groups.get("signal", "")
    if written.isdigit():
        return signal_of_exit(-int(written))
    known = (f"SIG{name}" for word, name in _SIGNAL_WORDS.items() if word in written.lower())
    return written if written.startswith("SIG") else next(known, None)


def _exceptions(text: str) -> Iterator[Sign]:
    """Not by lines, which may be lost. A name counts after a traceback, or if it is a built-in that starts a line."""
    previous_end = 0
    for end in _EXCEPTION_END.finditer(text):
        offset = max(end.start() - 200, 0)
        if not (found := _EXCEPTION_START.search(text[offset : end.end()])):
            continue
        at, name, after = offset + found.start(), found[1], text[end.end() : end.end() + 60]
        before = text[max(at - _FRAME_WITHIN, previous_end) : at]
        has_message = after.startswith(":")
        is_qualified, is_heading = "." in found[0], bool(re.match(r" {2,}Traceback \(", after))
        if _IN_SOURCE.search(before[-20:]) or name in _WRAPPERS or is_heading:
            continue
        if name in _NEVER_BARE and not is_qualified and not (name == "Exception" and has_message):
            continue
        starts_line = not text[max(at - 8, 0) : at].replace("\v", "\n").rpartition("\n")[2].strip()
        is_alone = starts_line and hasattr(builtins, name) and re.match(r":\s*[^\d\s]|:?[ \t]*\n", after)
        is_alone = is_alone or _IN_DEBUGGER.search(before[-30:]) or re.match(r":?[\s-]*C\+\+ Traceback", after)
        if is_alone or ((has_message or hasattr(builtins, name) or is_qualified) and _FRAME.search(before)):
            previous_end = end.end()
            if not was_handled(text, at):
                yield Sign(at, _BY_EXCEPTION.get(name, UNKNOWN_EXCEPTION), exception=name)


def was_handled(text: str, at: int) -> bool:
    header = text.rfind("Traceback (most", max(at - 4 * _FRAME_WITHIN, 0), at)
    return header >= 0 and bool(_HANDLED.search("".join(text[max(header - 200, 0) : header].splitlines()[-2:])))
