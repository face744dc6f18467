from pathlib import Path

import pytest

from tests.device.model import profile
from tests.support import MIB, PADDLEMEM, execute, line_of, report, write_script

TRAINING = """\
import time, numpy as np, paddle
paddle.set_device("PLACE")
model = paddle.nn.Linear(256, 1024)
optimizer = paddle.optimizer.SGD(parameters=model.parameters())
outputs, arrays = [], []
for step in range(150):
    x = paddle.to_tensor(np.ones([256, 256], "float32"))
    output = model(x)
    output.mean().backward()
    optimizer.step()
    optimizer.clear_grad()
    time.sleep(0.01)
"""
KEEP_TENSOR = "    outputs.append(output.detach())\n"


def test_a_tensor_leak_is_reported_once_with_its_holder_and_lines(device):
    code = TRAINING + KEEP_TENSOR
    found = profile(code, device)
    (suspect,) = found["suspects"]
    assert (found["verdict"], suspect["memory"], suspect["holder"]) == ("leak", "device", "outputs")
    assert suspect["kept_at"]["line"] == line_of("append", code)
    assert suspect["allocated_at"]["line"] == line_of("model(x)", code)
    assert found["growth"]["bytes_per_step"] == suspect["bytes_per_step"] == pytest.approx(MIB, rel=0.02)
    assert found["unexplained_bytes"] < 8 * MIB
    steps_that_fit = found["devices"][0]["room_bytes"] / MIB
    assert found["forecast"]["earliest_step"] == pytest.approx(steps_that_fit, rel=0.1)
    assert "batch" not in [advice["kind"] for advice in found["advice"]]


def test_data_that_is_kept_on_the_device_has_the_line_that_put_it_there(device):
    code = TRAINING + "    outputs.append(x)\n"
    (suspect,) = profile(code, device)["suspects"]
    assert (suspect["holder"], suspect["allocated_at"]["line"]) == ("outputs", line_of("to_tensor", code))


def test_a_leak_in_ram_beside_one_on_the_device_is_still_seen(device):
    found = profile(TRAINING + KEEP_TENSOR + "    arrays.append(np.ones(2**16))\n", device)
    rates = {(suspect["memory"], suspect["holder"]): suspect["bytes_per_step"] / MIB for suspect in found["suspects"]}
    assert rates == {
        ("device", "outputs"): pytest.approx(1, rel=0.05),
        ("host", "arrays"): pytest.approx(0.5, rel=0.05),
    }


def test_healthy_training_is_stable(device):
    found = profile(TRAINING, device)
    assert (found["verdict"], found["suspects"]) == ("stable", [])


def test_a_pool_that_grows_with_ever_larger_temporaries_is_no_leak(device):
    found = profile(TRAINING + "    paddle.to_tensor(np.ones([step + 1, 2**14], 'float32'))\n", device)
    assert (found["verdict"], found["suspects"]) == ("stable", [])
    assert "allocator caching or fragmentation" in found["summary"]


def fill(code, device, *flags):
    assert execute(*PADDLEMEM, "run", "-o", "run", *flags, write_script(code.replace("PLACE", device))).returncode == 1
    return report()["ending"]


@pytest.fixture
def small(device, monkeypatch):
    monkeypatch.setenv("SIM_DEVICE_MIB", "140")
    monkeypatch.setenv("FLAGS_gpu_memory_limit_mb", "140")
    return device


def test_the_op_that_meets_a_full_device_is_put_down_to_the_leak(small):
    ending = fill(TRAINING.replace("0.01", "0.03") + KEEP_TENSOR + "    open('step', 'w').write(str(step + 1))", small)
    facts = ending["facts"]
    assert (ending["cause"], ending["certain"], ending["request"]) == ("device-oom", True, "victim")
    assert (facts["device"], facts["last_step"]) == (f"{small}:0", int(Path("step").read_text()))
    assert "The leak: outputs" in ending["summary"]


def test_the_guard_stops_before_the_device_is_full(small):
    ending = fill(TRAINING.replace("0.01", "0.03") + KEEP_TENSOR, small, "--guard")
    assert (ending["cause"], ending["facts"]["exception"]) == ("device-oom", "MemoryLimitError")
    assert ending["facts"]["last_step"] > 110
