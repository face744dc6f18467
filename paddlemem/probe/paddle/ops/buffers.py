"""The tracer's lists of per-thread buffers.

Each thread appends its buffer to a `std::vector` at its first event, with no lock. If two do so at once while the
vector has to grow, its storage is freed twice. With spare zeroed capacity, the worst they can leave is an empty slot.
"""

import ctypes
import itertools

_INSTANCES = (
    "_ZZN3phi17HostEventRecorderINS_11CommonEventEE11GetInstanceEvE8instance",
    "_ZZN3phi17HostEventRecorderINS_14CommonMemEventEE11GetInstanceEvE8instance",
)
_BUFFER_BYTES = 20 * 2**20
_SPARE_SLOTS = 1024
_RTLD_DL_SYMENT = 1
_Slot = ctypes.c_size_t * 2  # a shared_ptr
_SLOT_BYTES = ctypes.sizeof(_Slot)


class _Vector(ctypes.Structure):
    _fields_ = (("begin", ctypes.c_size_t), ("end", ctypes.c_size_t), ("end_of_storage", ctypes.c_size_t))


class _ElfSymbol(ctypes.Structure):
    _fields_ = (("name_and_kind", ctypes.c_uint64), ("value", ctypes.c_uint64), ("size", ctypes.c_uint64))


class ThreadBuffers:
    def __init__(self, paddle_library: ctypes.PyDLL, paddle_version: str) -> None:
        """Raises ValueError unless each recorder is just such a vector."""
        self._libc = ctypes.PyDLL(None)
        self._libc.calloc.restype = ctypes.c_size_t
        self._vectors = [_Vector.in_dll(paddle_library, name) for name in _INSTANCES]
        # glibc cannot look these symbols up in 2.6's library, where `nm` shows them to have the right size.
        is_known = paddle_version.startswith("2.6.")
        if not is_known and any(self._symbol_bytes(vector) != ctypes.sizeof(_Vector) for vector in self._vectors):
            raise ValueError("the tracer's buffers have another layout")
        for vector in self._vectors:
            sizes = (vector.end - vector.begin, vector.end_of_storage - vector.end)
            if any(size < 0 or size % _SLOT_BYTES for size in sizes):
                raise ValueError("the tracer's buffers are no vector of shared pointers")

    @property
    def heap_bytes(self) -> int:
        """Paddle never frees them. They are barely written, so they take heap but next to no RAM."""
        return sum(int(vector.end - vector.begin) // _SLOT_BYTES for vector in self._vectors) * _BUFFER_BYTES

    def compact_and_reserve(self) -> None:
        """Drops empty slots and reserves spare ones. Only while recording is off and no event is being written."""
        for vector in self._vectors:
            slots = (_Slot.from_address(address) for address in range(vector.begin, vector.end, _SLOT_BYTES))
            words = list(itertools.chain.from_iterable(slot for slot in slots if all(slot)))
            capacity = len(words) // 2 + _SPARE_SLOTS
            if not (begin := self._libc.calloc(capacity, _SLOT_BYTES)):
                raise MemoryError
            (ctypes.c_size_t * len(words)).from_address(begin)[:] = words
            old, new = (
                vector.begin,
                _Vector(begin, begin + len(words) // 2 * _SLOT_BYTES, begin + capacity * _SLOT_BYTES),
            )
            # In one call, so that an interrupt cannot leave it half changed.
            ctypes.pointer(vector)[0] = new
            self._libc.free(ctypes.c_void_p(old))

    def _symbol_bytes(self, vector: _Vector) -> int | None:
        symbol = ctypes.POINTER(_ElfSymbol)()
        found = self._libc.dladdr1(ctypes.byref(vector), (ctypes.c_void_p * 4)(), ctypes.byref(symbol), _RTLD_DL_SYMENT)
        return int(symbol.contents.size) if found and symbol else None
