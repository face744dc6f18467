"""NVIDIA's GPUs as the driver sees them. Whatever a driver does not tell is None."""

import itertools
import os
from collections.abc import Callable, Collection
from typing import Any

import psutil

from paddlemem.core.run.records import Gpu, GpuProcess, GpuSample

_LARGEST_PID = 2**22
_FIRST_PID_NAMESPACE = "pid:[4026531836]"
_LONGEST_NAME = 60


class Nvml:
    def __init__(self, library: Any) -> None:
        self._library = library
        self._handles: dict[str, Any] = {}
        self.gpus = tuple(self._find_gpus())

    @classmethod
    def open(cls) -> "Nvml | None":
        """None where there is no driver."""
        try:
            import pynvml
        except ImportError:
            return None
        try:
            pynvml.nvmlInit()
        except pynvml.NVMLError:
            return None
        return cls(pynvml)

    def close(self) -> None:
        self._ask("nvmlShutdown")

    def sample(self, gpu: Gpu, at_s: float, our_pids: Collection[int]) -> GpuSample:
        memory = self._memory(self._handles[gpu.uuid])
        if memory is None:
            return GpuSample(at_s, gpu.uuid, None, None, None)
        return GpuSample(at_s, gpu.uuid, memory.used, memory.free, self._processes(gpu, memory.total, our_pids))

    def _ask(self, function: str, *arguments: object) -> Any:
        """None if this driver, this GPU or this release of pynvml cannot answer."""
        call: Callable[..., Any] | None = getattr(self._library, function, None)
        try:
            return call(*arguments) if call else None
        except (self._library.NVMLError, UnicodeError):
            return None

    def _find_gpus(self) -> list[Gpu]:
        gpus = []
        for index in range(self._ask("nvmlDeviceGetCount") or 0):
            # A GPU that cannot be opened still has its place in the order.
            gpu = self._ask("nvmlDeviceGetHandleByIndex", index)
            gpus.append(self._gpu(gpu, index, None))
            is_split = gpu and (self._ask("nvmlDeviceGetMigMode", gpu) or [0])[0]
            for slot in range(self._ask("nvmlDeviceGetMaxMigDeviceCount", gpu) or 0) if is_split else ():
                if part := self._ask("nvmlDeviceGetMigDeviceHandleByIndex", gpu, slot):
                    ids = (self._ask(f"nvmlDeviceGet{kind}InstanceId", part) for kind in ("Gpu", "Compute"))
                    gpus.append(self._gpu(part, index, tuple(number for number in ids if number is not None)))
        return gpus

    def _gpu(self, handle: Any, index: int, instance: tuple[int, ...] | None) -> Gpu:
        uuid, name = (_text(handle and self._ask(f"nvmlDeviceGet{what}", handle)) for what in ("UUID", "Name"))
        uuid = uuid if uuid and uuid not in self._handles else f"card-{len(self._handles)}"
        self._handles[uuid] = handle
        memory = self._memory(handle)
        return Gpu(uuid, index, name, memory.total if memory else None, instance)

    def _memory(self, handle: Any) -> Any:
        """The newer call leaves the driver's own share out of `used`, as nvidia-smi does."""
        versions = [(self._library.nvmlMemory_v2,)] if hasattr(self._library, "nvmlMemory_v2") else []
        answers = (self._ask("nvmlDeviceGetMemoryInfo", handle, *version) for version in [*versions, ()] if handle)
        return next(
            (memory for memory in answers if memory and 0 < memory.total >= max(memory.used, memory.free)), None
        )

    def _processes(self, gpu: Gpu, total_bytes: int, our_pids: Collection[int]) -> tuple[GpuProcess, ...] | None:
        handle = self._handles[gpu.uuid]
        answers = (self._ask(f"nvmlDeviceGetComputeRunningProcesses_{version}", handle) for version in ("v3", "v2"))
        # Some drivers fill a struct of another size, which reads as nonsense.
        sound = (listed for listed in answers if listed is not None and all(_is_sound(p, total_bytes) for p in listed))
        if (listed := next(sound, None)) is None:
            return None
        # A virtual GPU may say 0 for what it does not know.
        sizes = {process.pid: process.usedGpuMemory or None for process in listed}
        are_local = _are_local(sizes, our_pids)
        return tuple(GpuProcess(pid, self._name(pid, are_local), size, pid in our_pids) for pid, size in sizes.items())

    def _name(self, pid: int, is_local: bool) -> str | None:
        """A host's pid may be that of some unrelated process in this container."""
        name = _program_name(pid) if is_local else None
        if name is None and (is_local or not psutil.pid_exists(pid)):
            name = os.path.basename(_text(self._ask("nvmlSystemGetProcessName", pid)))
        return "".join(filter(str.isprintable, name[:_LONGEST_NAME])) if name else None


def _is_sound(process: Any, total_bytes: int) -> bool:
    return bool(0 < process.pid <= _LARGEST_PID and (process.usedGpuMemory or 0) <= total_bytes)


def _are_local(pids: Collection[int], our_pids: Collection[int]) -> bool:
    try:
        is_on_host = os.readlink("/proc/self/ns/pid") == _FIRST_PID_NAMESPACE
    except OSError:
        is_on_host = not psutil.LINUX
    return is_on_host or any(pid in our_pids for pid in pids) or all(map(psutil.pid_exists, pids))


def _program_name(pid: int) -> str | None:
    """With its script or module, since every one of them is "python". Other arguments may be secrets."""
    try:
        process = psutil.Process(pid)
        name, words = process.name(), process.cmdline()
    except psutil.Error:
        return None
    scripts = (word for before, word in itertools.pairwise(words) if before == "-m" or word.endswith(".py"))
    return f"{name} {os.path.basename(next(scripts, ''))}".strip() if name.startswith("python") else name


def _text(value: bytes | str | None) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else value or ""
