"""Paddle's allocator counters. They are read through `core`, which makes no CUDA call, and are never reset."""

import ctypes
import functools
import re
import sys
from collections.abc import Callable
from typing import Any

from paddlemem.core.run.gpus import choice_in
from paddlemem.core.run.records import DeviceCounters, DeviceFound
from paddlemem.core.tested import is_tested_paddle
from paddlemem.core.unpatched import os
from paddlemem.probe.paddle.ended_threads import Counters, EndedThreads

_DEVICE_SLOTS = 16
_DEVICE_SEARCH_INTERVAL_S = 0.25
_DEVICE_PLACE = re.compile(r"\((\w+):(\d+)\)")
_CUSTOM_PLACE_TYPE = 9
_PLACE_CONSTRUCTOR = "_ZN3phi5PlaceC1ENS_14AllocationTypeERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"
_MEMORY_STATS = "_ZN3phi13DeviceManager11MemoryStatsERKNS_5PlaceEPmS4_"


class Allocator:
    def __init__(self, paddle: Any, now_s: Callable[[], float], found: Callable[[DeviceFound], None]) -> None:
        self._paddle, self._core, self._now_s, self._found = paddle, paddle.base.core, now_s, found
        self._read_counter = self._core.device_memory_stat_current_value
        self._read_host = functools.partial(self._core.host_memory_stat_current_value, "Allocated", 0)
        # Its host figure then drifts, since native threads allocate there.
        self.forgets_ended_threads = paddle.__version__.startswith("2.")
        self.ended_threads = EndedThreads(self._raw_counters)
        self.has_loader: Callable[[], bool] = bool
        # CUDA reads its variables once, when Paddle is imported.
        self._choice = choice_in(os.environ)
        self._places: dict[int, str] = {}
        self._next_search = 0.0
        self._peaks = [self._core.device_memory_stat_peak_value("Allocated", slot) for slot in range(_DEVICE_SLOTS)]
        self._highest_bytes: dict[int, int] = {}
        self._highest_in_step_bytes = 0
        self._last: dict[int, tuple[int, int]] = {}  # allocated and reserved, at the last look for spikes

    def tensor_bytes(self) -> int | None:
        allocated = int(self._read_host())
        return allocated if not self.forgets_ended_threads and allocated >= 0 else None

    def allocated_bytes(self) -> int | None:
        """On the devices together, or else on the host."""
        return sum(self._read_device("Allocated", i) for i in self._places) if self._places else self.tensor_bytes()

    def devices(self) -> tuple[DeviceCounters, ...]:
        if self._now_s() >= self._next_search:
            self._search()
        self.track_spikes()
        highest, self._highest_bytes = self._highest_bytes, {}
        counters = [(i, self._read_device("Allocated", i), self._read_device("Reserved", i)) for i in self._places]
        return tuple(DeviceCounters(i, now, reserved, max(highest.get(i, 0), now)) for i, now, reserved in counters)

    def search_soon(self) -> None:
        self._next_search = 0.0

    def track_spikes(self) -> None:
        """Paddle's own peak counter shows a spike that sets a new peak, however short it was."""
        total_bytes = 0 if self._places else self._read_host()
        for slot in self._places:
            level, reserved = self._read_device("Allocated", slot), self._read_device("Reserved", slot)
            (last_level, last_reserved), self._last[slot] = self._last.get(slot, (0, reserved)), (level, reserved)
            peak = self._core.device_memory_stat_peak_value("Allocated", slot)
            if reserved > last_reserved and self.has_loader() and self._pool_grows_by_the_block():
                # That counter is blind on a thread that frees what a loader's thread made. The pool's growth is not.
                level = max(level, min(min(level, last_level) + reserved - last_reserved, reserved))
            if peak != self._peaks[slot]:
                forgotten_bytes = self.ended_threads.forgotten.get(("Allocated", slot), 0)
                self._peaks[slot], level = peak, max(level, peak + forgotten_bytes)
            self._highest_bytes[slot] = max(self._highest_bytes.get(slot, 0), level)
            total_bytes += level
        self._highest_in_step_bytes = max(self._highest_in_step_bytes, total_bytes)

    def take_highest_bytes(self) -> int:
        """Since the last call: on the devices together, or else on the host."""
        self.track_spikes()
        highest, self._highest_in_step_bytes = self._highest_in_step_bytes, 0
        return highest

    def levels(self) -> dict[str, int]:
        host = self.tensor_bytes()
        devices = {place: self._read_device("Allocated", slot) for slot, place in self._places.items()}
        return devices if host is None else {"cpu": host, **devices}

    def main_place(self) -> str:
        self._search()
        fullest = max(self._places, key=lambda slot: self._read_device("Allocated", slot), default=None)
        return "cpu" if fullest is None else self._places[fullest]

    def native_reader(self, place: str) -> Callable[[], int]:
        return self._read_host if place == "cpu" else functools.partial(self._read_counter, "Allocated", _slot(place))

    def reserved_bytes(self, place: str) -> int | None:
        return None if place == "cpu" else int(self._read_device("Reserved", _slot(place)))

    def paddle_places(self) -> list[object]:
        """The CPU, and the default device if it is in use."""
        default = self._default_place()
        match = _DEVICE_PLACE.search(str(default)) if type(default) is not self._core.Place else None
        return [self._core.CPUPlace(), *([default] if match and int(match[2]) in self._places else [])]

    def may_synchronise(self) -> bool:
        """Not where that would make a context for a job that runs on the CPU, or break the capture of a CUDA graph."""
        core = self._core
        has_devices = core.is_compiled_with_cuda() or core.is_compiled_with_rocm() or self._custom_types()
        is_capturing = getattr(core, "is_cuda_graph_capturing", bool)
        return not has_devices or (bool(self._places) and not is_capturing())

    def capacity_bytes(self) -> int | None:
        """What Paddle could reserve on a custom device. No Python function tells that. NVML does for a GPU."""
        family, _, index = (place := self.main_place()).partition(":")
        if family not in self._custom_types() or not is_tested_paddle(self._paddle.__version__):
            return None
        try:
            library = ctypes.PyDLL(self._paddle.base.libpaddle.__file__)
            construct, read = library[_PLACE_CONSTRUCTOR], library[_MEMORY_STATS]
        except (OSError, AttributeError):
            return None
        name = ctypes.create_string_buffer(family.encode())
        string = (ctypes.c_size_t * 4)(ctypes.addressof(name), len(name.value))
        native_place, total, free = (ctypes.c_int8 * 64)(), ctypes.c_size_t(), ctypes.c_size_t()
        construct(native_place, _CUSTOM_PLACE_TYPE, string)
        if native_place[1] != _CUSTOM_PLACE_TYPE:
            return None  # a place has another layout
        native_place[0] = int(index)
        read(native_place, ctypes.byref(total), ctypes.byref(free))
        return min(free.value + (self.reserved_bytes(place) or 0), total.value) or None

    def _read_device(self, counter: str, slot: int) -> int:
        while True:
            forgotten, level = self.ended_threads.forgotten, self._read_counter(counter, slot)
            if forgotten is self.ended_threads.forgotten:
                return int(level + forgotten.get((counter, slot), 0))

    def _raw_counters(self) -> Counters:
        return {(name, i): self._read_counter(name, i) for i in self._places for name in ("Allocated", "Reserved")}

    def _pool_grows_by_the_block(self) -> bool:
        """As it does by default. With larger chunks, its growth says nothing of what was asked for."""
        flags = self._core.globals()
        has_chunks = "FLAGS_auto_growth_chunk_size_in_mb" in flags and flags["FLAGS_auto_growth_chunk_size_in_mb"]
        return flags["FLAGS_allocator_strategy"] == "auto_growth" and not has_chunks

    def _search(self) -> None:
        self._next_search = self._now_s() + _DEVICE_SEARCH_INTERVAL_S
        for slot in range(_DEVICE_SLOTS):
            if slot not in self._places and (
                self._read_device("Allocated", slot) or self._read_device("Reserved", slot)
            ):
                family = self._family()
                # A new dict, since another thread may be walking the old one.
                self._places = dict(sorted({**self._places, slot: f"{family}:{slot}"}.items()))
                self._found(DeviceFound(self._now_s(), slot, family, self._choice, self._cap_bytes(family)))

    def _family(self) -> str:
        """The counters go by number alone."""
        if match := _DEVICE_PLACE.search(str(self._default_place())):
            return match[1]
        return "xpu" if self._core.is_compiled_with_xpu() else next(iter(self._custom_types()), "gpu")

    def _default_place(self) -> object:
        return self._paddle.base.framework._global_expected_place_

    def _custom_types(self) -> list[str]:
        return list(self._core.get_all_custom_device_type() or ())

    def _cap_bytes(self, family: str) -> int | None:
        flags, name = self._core.globals(), "FLAGS_gpu_memory_limit_mb"
        return (int(flags[name]) * 2**20 or None) if family == "gpu" and name in flags else None


def allocated_on_devices() -> dict[str, int]:
    """For use with no profile running. A device is named like ":0"."""
    paddle = sys.modules.get("paddle")
    devices = Allocator(paddle, now_s=float, found=lambda _: None).devices() if paddle else ()
    return {f":{device.index}": device.allocated_bytes for device in devices}


def _slot(place: str) -> int:
    return int(place.rpartition(":")[2])
