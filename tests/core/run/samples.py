"""Run folders that released versions wrote. They are never recorded again."""

import json
import shutil
from pathlib import Path

SAMPLE = Path(__file__).with_name("format-1")
# Written by 0.1.0. Beside each is what its `paddlemem report --json` printed.
RELEASED = {
    name: SAMPLE.with_name(f"format-1-{name}")
    for name in (
        "finished",  # a leak in RAM
        "killed",  # by SIGKILL, near its limit
        "device",  # a leak on the simulated device, with the stand-in for NVML loaded
        "gpu",  # a stand-in GPU that another process uses too, and a bounded container
        "advice",  # a step on the simulated device that gets each kind of advice
    )
}


def copy_of_sample(folder, source=SAMPLE, **manifest):
    shutil.copytree(source, folder)
    (folder / "run.json").write_text(json.dumps({**json.loads((source / "run.json").read_text()), **manifest}))
    return folder
