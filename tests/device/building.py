"""Compiles the stand-ins for absent hardware."""

import importlib.util
import subprocess
from pathlib import Path

HERE = Path(__file__).parent


def build_simulated_device(folder):
    """Returns the variables that make Paddle load it."""
    headers = Path(importlib.util.find_spec("paddle").origin).with_name("include")
    _compile("g++", "-std=c++17", f"-I{headers}", HERE / "sim.cc", "-o", Path(folder, "libsim.so"))
    # Views need a kernel that cannot fall back to the CPU.
    return {"CUSTOM_DEVICE_ROOT": str(folder), "FLAGS_use_stride_kernel": "0"}


def build_nvml(folder, is_old=False):
    """Returns the variables that make pynvml load it."""
    _compile("gcc", f"-DOLD_DRIVER={is_old:d}", HERE / "nvml.c", "-o", Path(folder, "libnvidia-ml.so.1"))
    return {"LD_LIBRARY_PATH": str(folder)}


def _compile(compiler, *arguments):
    subprocess.run([compiler, "-shared", "-fPIC", *arguments], check=True)
