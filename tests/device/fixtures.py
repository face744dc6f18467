"""Fixtures that load the stand-ins, or find a real GPU."""

import importlib.metadata
import shutil
import sys

import pytest

from tests.device.building import HERE, build_nvml, build_simulated_device
from tests.support import execute


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """The variables that load each stand-in, by its name."""
    if not shutil.which("g++"):
        pytest.skip("g++ is not on the PATH")
    return {
        "sim": build_simulated_device(tmp_path_factory.mktemp("sim")),
        "driver": build_nvml(tmp_path_factory.mktemp("driver")),
        "old driver": build_nvml(tmp_path_factory.mktemp("old"), is_old=True),
    }


@pytest.fixture
def load(built, monkeypatch, tmp_path):
    def load(name):
        for variable, value in {**built[name], "NVML_SCENE": tmp_path / "scene", "PYTHONPATH": HERE.parents[1]}.items():
            monkeypatch.setenv(variable, str(value))

    return load


@pytest.fixture
def sim(load):
    if importlib.metadata.version(importlib.metadata.packages_distributions()["paddle"][0]).startswith("2."):
        pytest.skip("Paddle 2 keeps no counters for a plug-in device")
    load("sim")
    return "sim"


@pytest.fixture(scope="session")
def gpu():
    if execute(sys.executable, "-c", "import paddle; assert paddle.device.cuda.device_count()").returncode:
        pytest.skip("no real GPU: this needs an NVIDIA GPU and paddlepaddle-gpu")
    return "gpu"


ON_A_REAL_GPU = pytest.param("gpu", marks=pytest.mark.gpu)


@pytest.fixture(params=["sim", ON_A_REAL_GPU])
def device(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["cpu", "sim", ON_A_REAL_GPU])
def place(request):
    return "cpu" if request.param == "cpu" else request.getfixturevalue(request.param)
