"""Who is blamed for a full device, and that a run that died of its peak gets one message."""

import sys
from dataclasses import replace

import pytest

from paddlemem.analysis.analyse import analyse
from paddlemem.core.run.records import DeviceFound, Ending, Failure, Frame, GpuChoice
from tests.analysis.made_up import PID, made_up_run
from tests.support import MIB, PADDLEMEM, execute, report, write_script

TRAINING = """\
import time, paddle
paddle.set_device("sim")
class Slow(paddle.nn.Linear):
    def forward(self, x):
        time.sleep({pause_s})
        return super().forward(x)
model = paddle.nn.Sequential(*[Slow({width}, {width}) for _ in range({depth})])
optimizer = paddle.optimizer.Adam(parameters=model.parameters())
for batch in {batches}:
    model(paddle.randn([batch, {width}])).mean().backward()
    optimizer.step()
    optimizer.clear_grad()
"""


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"width": 1024, "depth": 20, "batches": [8]}, "A smaller batch will not help. Use a smaller model"),
        ({"width": 1024, "depth": 6, "batches": [8]}, "A smaller batch will not help. Use a smaller model"),
        # Memory rises steadily for seconds, as a leak's would.
        ({"width": 64, "depth": 80, "batches": [4096], "pause_s": 0.1}, "Try a batch of"),
    ],
    ids=["parameters", "optimizer state", "batch"],
)
def test_a_run_that_fills_the_device_by_itself_gets_one_message(sim, monkeypatch, settings, advice):
    monkeypatch.setenv("SIM_DEVICE_MIB", "64")
    shown = execute(*PADDLEMEM, "run", "-o", "run", write_script(TRAINING.format(**{"pause_s": 0, **settings}))).stderr
    found = report()
    assert (found["ending"]["cause"], found["verdict"], found["suspects"]) == ("device-oom", "inconclusive", [])
    assert advice in found["ending"]["next"]
    assert (shown.count("paddlemem ["), "leak" in shown.partition("paddlemem [")[2]) == (1, False)


def test_the_guides_run_on_the_simulated_device_gives_a_batch(sim):
    assert "Try a batch of" in execute(sys.executable, "-m", "tests.device").stderr


@pytest.mark.parametrize(("own_mib", "cause"), [(40, "device-occupied"), (15_000, "device-oom")])
def test_with_no_driver_to_ask_others_are_blamed_only_if_the_run_held_too_little(own_mib, cause):
    run = made_up_run(lambda _: 0, steps=3, device=lambda _: own_mib * MIB)
    log = run.processes[0]
    log.readings = [replace(reading, steps=0, at_step=False, step_source=None) for reading in log.readings]
    log.devices[0] = DeviceFound(0.0, 0, "gpu", GpuChoice(None, False))
    message = (
        "Out of memory error on GPU 0. Cannot allocate 9.000000MB memory on GPU 0, "
        "15.700000GB memory has been allocated and available memory is only 4.000000MB."
    )
    frames = (Frame("create_parameter", "paddle/nn/layer/layers.py", 1, None, False),)
    run.failures, run.ending = [Failure(0.3, PID, "MemoryError", message, frames, False, (), None)], Ending(0.3, "exit")
    assert analyse(run).post_mortem.diagnosis.cause == cause
