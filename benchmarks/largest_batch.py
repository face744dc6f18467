"""The predicted largest batch against the one found by running out of memory, on the simulated device.

python -m benchmarks.largest_batch
"""

import bisect
import os
import subprocess
import sys
import tempfile

import paddlemem
from tests.device.building import HERE, build_simulated_device

CASES = (("conv_net", 64, 8), ("transformer", 64, 8), ("resnet", 320, 4), ("mlp", 128, 64))  # with MiB and batch


def train(net: str, batch: int, *before: str) -> bool:
    command = [sys.executable, *before, str(HERE / "nets.py"), net, "sim", str(batch)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode and "CustomDevice error" not in done.stderr:
        raise RuntimeError(done.stderr)
    return done.returncode == 0


def compare(net: str, batch: int, folder: str) -> tuple[int, int]:
    train(net, batch, "-m", "paddlemem", "run", "-o", f"{folder}/{net}")
    advice = paddlemem.load(f"{folder}/{net}").to_dict()["advice"]
    predicted = next(each["largest_batch"] for each in advice if each["kind"] == "batch")
    return predicted, bisect.bisect(range(1, 2 * predicted), False, key=lambda tried: not train(net, tried))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(build_simulated_device(folder))
        for net, mib, batch in CASES:
            os.environ["SIM_DEVICE_MIB"] = str(mib)
            predicted, found = compare(net, batch, folder)
            print(f"{net}, {mib} MiB, traced at {batch}: predicted {predicted}, found {found}", flush=True)


if __name__ == "__main__":
    main()
