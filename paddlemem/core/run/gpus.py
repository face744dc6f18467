"""Which of NVML's GPUs is meant by one of CUDA's device numbers."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from paddlemem.core.run.records import Gpu, GpuChoice

# Drivers before 470 name an instance by its GPU and two ids.
_OLD_MIG_NAME = re.compile(r"MIG-(GPU-[^/]+)/(\d{1,9})/(\d{1,9})")
_NUMBER = re.compile(r"\d{1,9}", re.ASCII)


class Match(NamedTuple):
    gpu: Gpu
    is_guess: bool


def choice_in(environment: Mapping[str, str]) -> GpuChoice:
    return GpuChoice(environment.get("CUDA_VISIBLE_DEVICES"), environment.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID")


def visible_gpus(gpus: Sequence[Gpu], choice: GpuChoice) -> list[Match]:
    """In CUDA's order. That is by speed unless the user asks otherwise, so with unlike GPUs a number is a guess."""
    whole_gpus = [gpu for gpu in gpus if gpu.instance is None]
    is_order_unsure = not choice.is_bus_order and len({whole.name for whole in whole_gpus}) > 1
    entries = [str(whole.index) for whole in whole_gpus] if choice.visible is None else choice.visible.split(",")
    found: list[Match] = []
    for entry in map(str.strip, entries):
        named = _named(entry, gpus)
        if len(named) != 1:
            break  # CUDA ignores the rest too
        # A GPU that is split up is used through its first instance.
        instances = [gpu for gpu in gpus if gpu.index == named[0].index and gpu.instance is not None]
        gpu = instances[0] if instances and named[0].instance is None else named[0]
        found.append(Match(gpu, is_order_unsure and entry.isdecimal()))
    # CUDA gives a process one instance and nothing else.
    return [match for match in found if match.gpu.instance is not None][:1] or found


def _named(entry: str, gpus: Sequence[Gpu]) -> list[Gpu]:
    if _NUMBER.fullmatch(entry):
        return [gpu for gpu in gpus if gpu.index == int(entry) and gpu.instance is None]
    if old := _OLD_MIG_NAME.fullmatch(entry):
        indexes = [whole.index for whole in _named(old[1], gpus)]
        return [gpu for gpu in gpus if gpu.index in indexes and gpu.instance == (int(old[2]), int(old[3]))]
    return [gpu for gpu in gpus if entry.startswith(("GPU-", "MIG-")) and gpu.uuid.startswith(entry)]
