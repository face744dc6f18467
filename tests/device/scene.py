"""Writes what the NVML stand-in shows, and moves Paddle's own GPU counters as a CUDA build would."""

import ctypes
import os

MIB = 2**20
CONTEXT_MIB = 300
_STAT_UPDATE = "_ZN6paddle6memory22DeviceMemoryStatUpdateERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEEil"


def add_gpu(uuid, total_mib, name="V100", parent=-1):
    _add(f"gpu {uuid} {name} {total_mib * MIB} {parent}")


def use_gpu(gpu, pid, mib, tells_size=True):
    _add(f"use {gpu} {pid} {mib * MIB} {mib * MIB if tells_size else -1}")


def lose_gpu(gpu):
    _add(f"lost {gpu}")


class Gpu:
    """Paddle's device `index`, which is the scene's `gpu`."""

    def __init__(self, index, gpu, pid=None, tells_size=True):
        self._index, self._gpu, self._pid, self._tells_size = index, gpu, pid or os.getpid(), tells_size
        self._allocated_mib = self._reserved_mib = 0

    def allocate(self, mib):
        """Frees, if negative."""
        self._allocated_mib += mib
        if (more_mib := self._allocated_mib - self._reserved_mib) > 0:
            self._reserved_mib += more_mib
            use_gpu(self._gpu, self._pid, CONTEXT_MIB + self._reserved_mib, self._tells_size)
            self._count(b"Reserved", more_mib)
        self._count(b"Allocated", mib)

    def _count(self, counter, mib):
        import paddle

        text = ctypes.create_string_buffer(counter)
        string = (ctypes.c_size_t * 4)(ctypes.addressof(text), len(counter))
        ctypes.CDLL(paddle.base.libpaddle.__file__)[_STAT_UPDATE](string, self._index, ctypes.c_int64(mib * MIB))


def _add(line):
    with open(os.environ["NVML_SCENE"], "a") as scene:
        scene.write(line + "\n")
