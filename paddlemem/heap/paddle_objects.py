"""Sizes Paddle's own objects. Checked on Paddle 2.6.2 and 3.3.1.

`grad_fn` is never read: each reading leaks a reference, which keeps the whole graph alive for good.
"""

import math
import re
import sys
from typing import Any, NamedTuple

from paddlemem.core import proc
from paddlemem.core.run.user_code import RawFrame
from paddlemem.heap.classes import instance_dict, module_namespace

# The C++ side of a tensor, without its data.
TENSOR_BYTES = 512
_DEVICE = re.compile(r"(\w+:\d+)")
_STACK_LINE = re.compile(r'File "(.+)", line (\d+), in (.+)')


class Storage(NamedTuple):
    address: int
    place: str  # "host", "shm", or a device like "gpu:0"
    size_bytes: int
    visible_bytes: int


def tensor_class() -> Any:
    eager = module_namespace(sys.modules.get("paddle.base.core")).get("eager")
    return module_namespace(eager).get("Tensor")


def allocated_on_host() -> int:
    read = module_namespace(sys.modules.get("paddle.base.core")).get("host_memory_stat_current_value")
    return int(read("Allocated", 0)) if read else 0


class Tensors:
    """Reads through the C++ class's own descriptors, which a subclass cannot replace and which make no CUDA call."""

    def __init__(self, are_readable: bool = True) -> None:
        self.cls, self.are_readable = tensor_class(), are_readable
        self._shm = proc.shm_mappings("self") if self.cls else []

    def storage(self, tensor: Any) -> Storage | None:
        cls = self.cls
        if not (self.are_readable and cls._is_initialized(tensor) and cls.is_dense(tensor)):
            return None
        visible = math.prod(cls.shape.__get__(tensor)) * cls.element_size(tensor)
        address = cls.data_ptr(tensor) - cls._offset(tensor)
        if device := _DEVICE.search(str(cls.place.__get__(tensor))):
            place = device[1]
        else:
            place = "shm" if any(shm.start <= address < shm.end for shm in self._shm) else "host"
        size = cls._holder_size(tensor) if hasattr(cls, "_holder_size") else visible
        return Storage(address, place, size, visible)

    def has_graph(self, tensor: Any) -> bool:
        return not self.cls.stop_gradient.__get__(tensor) and not self.cls.is_leaf.__get__(tensor)

    def is_trained(self, tensor: Any) -> bool:
        return not self.cls.stop_gradient.__get__(tensor) and bool(self.cls.is_leaf.__get__(tensor))

    def gradient(self, tensor: Any) -> Any:
        return self.cls._grad_ivar(tensor) if self.is_trained(tensor) else None


def program_ops(program: Any, base: Any) -> tuple[int, list[RawFrame]]:
    """How many ops a static program has, and the stack that made the last one, outermost first."""
    if hasattr(base, "num_ops"):
        block = base.global_block(program)
        count, lines = len(block), block.back().callstack if len(block) else []
    else:
        ops = [op for block in instance_dict(program).get("blocks", ()) for op in block.ops]
        count, lines = len(ops), ops[-1].attr("op_callstack") if ops and ops[-1].has_attr("op_callstack") else []
    matches = filter(None, map(_STACK_LINE.search, lines))
    return count, [(match[3], match[1], int(match[2])) for match in matches]
