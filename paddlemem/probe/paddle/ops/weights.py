"""Tells the ops that work on weights alone, as in an EMA update or a penalty. Their memory is the same at any batch."""

import weakref
from collections.abc import Iterable
from typing import Any

# These make a copy of a weight for each sample.
_SPREADING_OPS = ("expand", "tile", "broadcast", "repeat")


class Weights:
    def __init__(self, paddle: Any) -> None:
        self._tensor, self._parameter = paddle.Tensor, paddle.base.framework.EagerParamBase
        self._derived: dict[int, weakref.ref[Any]] = {}

    def are_all_of(self, op: str, arguments: Iterable[object]) -> bool:
        tensors = self._tensors(arguments)
        return bool(tensors) and all(map(self._is_weight, tensors)) and not op.startswith(_SPREADING_OPS)

    def add(self, result: object) -> None:
        self._derived.update((id(tensor), weakref.ref(tensor)) for tensor in self._tensors([result]))

    def _is_weight(self, tensor: object) -> bool:
        reference = self._derived.get(id(tensor))
        return issubclass(type(tensor), self._parameter) or (reference is not None and reference() is tensor)

    def _tensors(self, values: Iterable[Any]) -> list[object]:
        flat = (item for value in values for item in (value if type(value) in (list, tuple) else [value]))
        return [item for item in flat if issubclass(type(item), self._tensor)]
