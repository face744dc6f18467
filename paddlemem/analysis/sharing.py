"""What a shared report may hold: numbers, paddlemem's own words, and names that are written in code.

Every view is made from findings, so they alone are filtered. A field of text that `_ALLOWED` lacks is emptied.
"""

import dataclasses
import functools
import re
import typing
from collections.abc import Callable, Collection
from typing import Any, Literal, TypeVar

from paddlemem.analysis import findings as f
from paddlemem.analysis.comparison import Comparison, SizeChange
from paddlemem.core.run import records as r
from paddlemem.crashlog.diagnosis import Diagnosis, Facts, Program
from paddlemem.crashlog.rules.rule import Reason

T = TypeVar("T")
# Given the text, the object that has it, and the aliases of this report.
_Rule = Callable[[str, Any, "_Aliases"], str]

_NAME = r"(?:[^\W\d]\w*|<\w+>)"
_CELL = r"Cell \d+"
_PLACE = r"host|cpu|shm|[a-z_]*:\d+"
_LIBRARY_FILE = re.compile(r"(?:\w+/)*\w+\.py|<frozen [\w.]+>|<(?:string|stdin|timed)>")
_QUOTED = re.compile(r'"(?:\\.|[^"\\])*"')
_HOLDER_PATH = re.compile(r"(?:[\w.*<>()\[\]]| → )*")
_DEFAULT_TITLES = re.compile(r"cell \d+|notebook|profile|demo")
_WORDS_BESIDE_LAYERS = {*f.USES, *typing.get_args(r.OpPhase)}  # in the same tuples


class _Aliases:
    """Numbers stand for what must be told apart but not shown."""

    def __init__(self, computed_names: Collection[str]) -> None:
        self.computed_names = set(computed_names) - _WORDS_BESIDE_LAYERS
        self._numbers: dict[str, dict[str, int]] = {}

    def of(self, text: str, form: str) -> str:
        numbers = self._numbers.setdefault(form, {})
        return form.format(numbers.setdefault(text, len(numbers) + 1))


def _ours(text: str, _owner: object, _aliases: _Aliases) -> str:
    return text


def _matching(pattern: str) -> _Rule:
    compiled = re.compile(pattern)
    return lambda text, _owner, _aliases: text if compiled.fullmatch(text) else ""


def _numbered(form: str) -> _Rule:
    return lambda text, _owner, aliases: aliases.of(text, form)


def _title(text: str, findings: f.Findings, _aliases: _Aliases) -> str:
    return text if findings.is_named or _DEFAULT_TITLES.fullmatch(text) else "run"


def _file(text: str, frame: r.Frame, aliases: _Aliases) -> str:
    is_public = re.fullmatch(_CELL, text) or (not frame.is_user_code and _LIBRARY_FILE.fullmatch(text))
    return text if is_public else aliases.of(text, "file{}.py")


def _file_of_line(text: str, _facts: Facts, aliases: _Aliases) -> str:
    return _file(text, r.Frame("", text, 0, None, True), aliases)


def _library(text: str, frame: r.NativeFrame, aliases: _Aliases) -> str:
    return text if frame.is_installed or not text else aliases.of(text, "library{}.so")


def _holder_path(text: str, _holder: r.Holder, aliases: _Aliases) -> str:
    text = _QUOTED.sub("*", text)
    for name in sorted(aliases.computed_names, key=len, reverse=True):
        text = re.sub(rf"(?<![\w<]){re.escape(name)}(?!\w)", "*", text)
    allowed = typing.cast(re.Match[str], _HOLDER_PATH.match(text))[0]
    # The name that something else follows is a part of that.
    return text if allowed == text else re.sub(r"\w*$", "*", allowed, count=1)


def _layer(text: str, _owner: object, aliases: _Aliases) -> str:
    def is_written(name: str) -> bool:
        return name not in aliases.computed_names and re.fullmatch(r"\w*(?:#\d+)?", name) is not None

    return ".".join(name if is_written(name) else aliases.of(name, "layer{}") for name in text.split("."))


def _changed(text: str, change: SizeChange[Any], aliases: _Aliases) -> str:
    """A place, a part, a layer, or an op's name or phase."""
    return text if re.fullmatch(_PLACE, text) else _layer(text, change, aliases)


def _class_name(text: str, owner: object, aliases: _Aliases) -> str:
    return _name(text.rpartition(".")[2], owner, aliases)


def _name(text: str, _owner: object, aliases: _Aliases) -> str:
    if text in aliases.computed_names:
        return aliases.of(text, "Class{}")
    return text if re.fullmatch(_NAME, text) else ""


_cell, _place = _matching(_CELL), _matching(_PLACE)
_ALLOWED: dict[type, dict[str, _Rule]] = {
    f.Findings: {"name": _title, "versions": _ours, "reason": _ours},
    f.Suspect: {"phase": _ours},
    f.Rise: {"phase": _ours},
    f.Rerun: {"cell": _cell},
    f.Saving: {"cause": _ours},
    f.Rank: {"machine": _numbered("machine{}"), "differs": _ours},
    f.Panel: {"device": _place, "machine": _numbered("machine{}")},
    f.DeviceUse: {"place": _place},
    f.OpRow: {"name": _ours, "layer": _layer},
    f.Band: {"kind": _ours, "layer": _layer},
    f.StepPeak: {"place": _place, "obstacle": _ours, "parts": _ours, "layers": _layer},
    f.BatchAdvice: {"place": _place},
    f.RecomputeAdvice: {"place": _place, "layers": _layer},
    f.NoGradAdvice: {"place": _place},
    f.Change: {"place": _place, "names": _layer},
    f.Fit: {"place": _place, "gaps": _ours, "suite": _ours, "model": _layer},
    r.Frame: {"function": _name, "file": _file},
    r.NativeFrame: {"function": _ours, "library": _library},
    r.Holder: {"path": _holder_path, "function": _name, "category": _ours, "container": _name, "content": _name},
    r.HolderSize: {"bytes_by_place": _place},
    r.TypeGrowth: {"name": _class_name},
    r.Gpu: {"name": _ours},
    r.CellMark: {"label": _cell},
    r.Note: {"reason": _ours},
    r.ThreadStack: {"name": _matching("MainThread|DataLoader")},
    r.Leftovers: {"shm_files": _numbered("file{}")},
    Reason: {"why": _ours, "next_step": _ours, "in_inference": _ours},
    Program: {"suite": _ours},
    Diagnosis: {"remarks": _ours, "native_frames": _matching(r"(?:paddle|phi|egr|pir|common)::[\w:~]+(?:\(\))?")},
    Facts: {
        "op": _name,
        "device": _place,
        "signal": _matching(r"SIG[A-Z12]{2,6}|0x[\dA-F]{8}"),
        "exception": _name,
        "file": _file_of_line,
    },
    Comparison: {"folders": _numbered("run{}")},
    SizeChange: {"key": _changed},
}
# These would be left as rows with no text.
_DROPPED = {(Diagnosis, "quotes"), (f.Findings, "command")}


def shareable(found: T, computed_names: Collection[str] = ()) -> T:
    """`found` is findings, a part of them, or a comparison."""
    return typing.cast(T, _filtered(found, None, None, _Aliases(computed_names)))


def _filtered(value: Any, rule: _Rule | None, owner: object, aliases: _Aliases) -> Any:
    kind: Any = type(value)
    if kind is str:
        return rule(value, owner, aliases) if rule else ""
    if kind is dict:
        return {_filtered(k, rule, owner, aliases): _filtered(v, rule, owner, aliases) for k, v in value.items()}
    if kind in (tuple, frozenset):
        return kind(each for item in value if (each := _filtered(item, rule, owner, aliases)) != "" or item == "")
    if value is None or isinstance(value, int | float):
        return value
    changes = {}
    for name, is_optional in _fields_with_text(kind):
        part = _filtered(getattr(value, name), _ALLOWED.get(kind, {}).get(name), value, aliases)
        changes[name] = () if (kind, name) in _DROPPED else None if part == "" and is_optional else part
    return dataclasses.replace(value, **changes) if dataclasses.is_dataclass(kind) else value._replace(**changes)


@functools.cache
def _fields_with_text(kind: Any) -> list[tuple[str, bool]]:
    """With whether each may be None."""
    hints = {name: hint for name, hint in typing.get_type_hints(kind).items() if _may_hold_text(hint)}
    return [(name, type(None) in typing.get_args(hint)) for name, hint in hints.items()]


def _may_hold_text(hint: Any) -> bool:
    """A `Literal` is one of paddlemem's own words."""
    if typing.get_origin(hint) in (Literal, typing.ClassVar) or hint in (int, float, bool, type(None), ...):
        return False
    is_generic_record = dataclasses.is_dataclass(typing.get_origin(hint))
    return is_generic_record or not typing.get_args(hint) or any(map(_may_hold_text, typing.get_args(hint)))
