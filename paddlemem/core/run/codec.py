"""Records to and from JSON. Reading checks types, and tolerates what a later release may add."""

import dataclasses
import functools
import math
import types
import typing
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Literal, TypeVar

from paddlemem.core.unpatched import json

T = TypeVar("T")
_Decoder = Callable[[Any], Any]

_RECORDS_BY_TAG: dict[str, type["Record"]] = {}


class Record:
    """A line of a journal. Its `tag` is the line's `kind`."""

    tag: ClassVar[str]

    def __init_subclass__(cls, tag: str) -> None:
        if _RECORDS_BY_TAG.setdefault(tag, cls) is not cls:
            raise TypeError(f"two records have the tag {tag!r}")
        cls.tag = tag


@dataclasses.dataclass(frozen=True)
class StoredAs:
    """Marks a field whose key in the file is not its name."""

    key: str


@dataclasses.dataclass(frozen=True)
class ReadUnknownAs:
    """Marks a `Literal` that the analysis branches on, with the value that is safest for one that it does not know."""

    value: str | None


def to_json(value: object) -> str:
    return json.dumps(value, default=_stored_fields, separators=(",", ":"))


def from_json(kind: type[T], text: str | bytes) -> T:
    """Raises ValueError if the text is not a `kind`."""
    return typing.cast(T, _decoder(typing.cast(Any, kind))(json.loads(text)))


def encode_record(record: Record) -> str:
    fields = {key: round(v, 4) if isinstance(v, float) else v for key, v in _stored_fields(record).items()}
    return to_json({"kind": record.tag, **fields}) + "\n"


def decode_record(line: bytes) -> Record | None:
    """None for a torn or damaged line, or for a kind from a later release."""
    try:
        fields = _expect(json.loads(line), dict)
        kind: Any = _RECORDS_BY_TAG[_expect(fields["kind"], str)]
        return typing.cast(Record, _decoder(kind)(fields))
    except (ValueError, KeyError):
        return None


def _stored_fields(value: Any) -> dict[str, Any]:
    return {key: getattr(value, name) for name, key in _stored_keys(typing.cast(Any, type(value))).items()}


@functools.cache
def _stored_keys(kind: Any) -> dict[str, str]:
    """By field name, in the order of the constructor's arguments."""
    return {
        field.name: next((m.key for m in getattr(field.type, "__metadata__", ()) if type(m) is StoredAs), field.name)
        for field in sorted(dataclasses.fields(kind), key=lambda field: bool(field.kw_only))
    }


def _expect(value: Any, kind: type) -> Any:
    if type(value) is not kind:
        raise ValueError(f"expected {kind.__name__}, found {type(value).__name__}")
    return value


def _number(value: Any) -> float:
    if type(value) not in (int, float) or not math.isfinite(value):
        raise ValueError("expected a finite number")
    return float(value)


@functools.cache
def _decoder(kind: Any) -> _Decoder:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if dataclasses.is_dataclass(kind):
        return _dataclass_decoder(kind)
    if origin in (typing.Union, types.UnionType):
        present = _decoder(arguments[0])
        return lambda value: None if value is None else present(value)
    if origin is Annotated and type(mark := arguments[1]) is ReadUnknownAs:
        known = typing.get_args(arguments[0])
        return lambda value: value if _expect(value, str) in known else mark.value
    if origin is Annotated:
        return _decoder(arguments[0])
    if origin is Literal:
        return _decoder(str)
    if origin is tuple and arguments[-1] is not ...:
        items = [*map(_decoder, arguments)]
        return lambda value: tuple(item(raw) for item, raw in zip(items, _expect(value, list), strict=True))
    if origin is tuple:
        item = _decoder(arguments[0])
        return lambda value: tuple(map(item, _expect(value, list)))
    if origin is dict:
        entry = _decoder(arguments[1])
        return lambda value: {key: entry(raw) for key, raw in _expect(value, dict).items()}
    return _number if kind is float else lambda value: _expect(value, kind)


def _dataclass_decoder(kind: Any) -> _Decoder:
    hints = typing.get_type_hints(kind, include_extras=True)
    fields = {key: (name, _decoder(hints[name])) for name, key in _stored_keys(kind).items()}

    def decode(value: Any) -> Any:
        stored = _expect(value, dict)
        given = {name: decoder(stored[key]) for key, (name, decoder) in fields.items() if key in stored}
        try:
            return kind(**given)
        except TypeError as error:
            raise ValueError(str(error)) from None

    return decode
