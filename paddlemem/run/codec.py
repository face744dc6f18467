"""Records to and from JSON. Reading checks types, and skips keys that it does not know."""

import dataclasses
import functools
import json
import math
import types
import typing
from collections.abc import Callable
from typing import Any, Literal, TypeVar

from paddlemem.run.records import Record

T = TypeVar("T")
_Decoder = Callable[[Any], Any]

_KINDS: dict[str, Any] = {kind.__name__: kind for kind in typing.get_args(Record)}


def to_json(value: object) -> str:
    return json.dumps(value, default=vars, separators=(",", ":"))


def from_json(kind: type[T], text: str | bytes) -> T:
    """Raises ValueError if the text is not a `kind`."""
    return typing.cast(T, _decoder(typing.cast(Any, kind))(json.loads(text)))


def encode_record(record: Record) -> str:
    fields = {key: round(value, 4) if isinstance(value, float) else value for key, value in vars(record).items()}
    return to_json({"kind": type(record).__name__, **fields}) + "\n"


def decode_record(line: bytes) -> Record | None:
    """None for a torn or damaged line, or for a kind from a later release."""
    try:
        fields = _expect(json.loads(line), dict)
        return typing.cast(Record, _decoder(_KINDS[_expect(fields["kind"], str)])(fields))
    except (ValueError, KeyError):
        return None


def _expect(value: Any, kind: type) -> Any:
    if type(value) is not kind:
        raise ValueError(f"expected {kind.__name__}, found {type(value).__name__}")
    return value


def _number(value: Any) -> float:
    if type(value) not in (int, float) or not math.isfinite(value):
        raise ValueError("expected a finite number")
    return float(value)


def _one_of(value: Any, choices: tuple[Any, ...]) -> Any:
    if value not in choices:
        raise ValueError(f"expected one of {choices}")
    return value


@functools.cache
def _decoder(kind: Any) -> _Decoder:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if dataclasses.is_dataclass(kind):
        return _dataclass_decoder(kind)
    if origin in (typing.Union, types.UnionType):
        present = _decoder(arguments[0])
        return lambda value: None if value is None else present(value)
    if origin is Literal:
        return lambda value: _one_of(value, arguments)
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
    decoders = {name: _decoder(hint) for name, hint in typing.get_type_hints(kind).items()}

    def decode(value: Any) -> Any:
        fields = {key: decoders[key](raw) for key, raw in _expect(value, dict).items() if key in decoders}
        try:
            return kind(**fields)
        except TypeError as error:
            raise ValueError(str(error)) from None

    return decode
