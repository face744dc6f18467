"""`paddlemem run` with the simulated device, which a program chooses with `paddle.set_device("sim")`."""

import os
import subprocess
import sys
import tempfile

from tests.device.building import HERE, build_simulated_device

with tempfile.TemporaryDirectory() as folder:
    variables = {"SIM_DEVICE_MIB": "64", **os.environ, **build_simulated_device(folder)}
    arguments = sys.argv[1:] or [HERE / "too_large.py"]
    sys.exit(subprocess.run([sys.executable, "-m", "paddlemem", "run", *arguments], env=variables).returncode)
