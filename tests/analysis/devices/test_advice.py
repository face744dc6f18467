"""Advice is checked by following it."""

import math
import sys

import pytest

from tests.device.building import HERE
from tests.device.model import BATCH, MODEL, TRAIN, profile
from tests.support import PADDLEMEM, execute, line_of, report, succeed, write_script

EVALUATION = """
def evaluate():
    model.eval()
    for _ in range(4):
        float(model(paddle.to_tensor(np.ones([1024, 512], "float32"))).mean())
    model.train()
for _ in range(2):
    for _ in range(3): train_step(64)
    evaluate()
"""


def advice_on(kind, found):
    return next((advice for advice in found["advice"] if advice["kind"] == kind), None)


def fits(net, device, batch):
    done = execute(sys.executable, HERE / "nets.py", net, device, batch)
    assert done.returncode == 0 or "CustomDevice error" in done.stderr or "Out of memory" in done.stderr, done.stderr
    return done.returncode == 0


@pytest.mark.parametrize("net", ["conv_net", "transformer"])
def test_the_largest_batch_is_within_a_tenth_of_the_real_one(device, net, monkeypatch):
    monkeypatch.setenv("SIM_DEVICE_MIB", "64")
    monkeypatch.setenv("FLAGS_gpu_memory_limit_mb", "2048")
    succeed(*PADDLEMEM, "run", "-o", "run", HERE / "nets.py", net, device, 8)
    advice = advice_on("batch", report())
    assert (advice["batch"], advice["estimate"]) == (8, True)
    assert fits(net, device, math.ceil(advice["largest_batch"] / 1.1))
    assert not fits(net, device, math.floor(advice["largest_batch"] / 0.9) + 1)


@pytest.mark.parametrize(
    "change",
    [
        ("loss = model(x).mean()", "loss = model(x).mean() + sum((p * p).sum() for p in model.parameters())"),
        ("clear_grad()", "clear_grad(); [paddle.assign(0.9 * t.detach() + 0.1 * p.detach(), t) for t, p in pairs]"),
    ],
)
def test_work_on_weights_does_not_grow_with_the_batch(sim, monkeypatch, change):
    monkeypatch.setenv("SIM_DEVICE_MIB", "100")
    code = MODEL.replace(*change) + "teacher = Net()\npairs = list(zip(teacher.parameters(), model.parameters()))\n"
    largest = advice_on("batch", profile(code + "for _ in range(4): train_step(16)", sim))["largest_batch"]
    trial = write_script(code.replace("PLACE", sim) + "import sys\nfor _ in range(3): train_step(int(sys.argv[1]))")
    failures = [execute(sys.executable, trial, int(largest / share)).returncode for share in (1.1, 0.9)]
    assert failures == [0, 1]


def test_inputs_that_disagree_on_the_batch_get_no_estimate(sim):
    code = MODEL.replace("model(x)", "model(x, paddle.to_tensor(np.ones([256, 256])))").replace(
        "x):\n        return self.backbone", "x, mask):\n        return self.backbone"
    )
    assert advice_on("batch", profile(code + "for _ in range(4): train_step(8)", sim)) is None


def test_recomputing_the_named_layers_saves_what_was_said(device):
    deep = MODEL.replace("paddle.tanh(hidden)", "hidden.tanh().tanh().tanh().tanh()") + TRAIN
    before = profile(deep, device)
    advice = advice_on("recompute", before)
    assert advice["layers"] == ["backbone.stage1", "backbone.stage2", "backbone.stage3"]

    following = """for stage in self.backbone:
            x = paddle.distributed.fleet.utils.recompute(stage, x, preserve_rng_state=False, use_reentrant=False)
        return x"""
    profile(deep.replace("return self.backbone(x)", following), device, "-o", "run2")
    after = report("run2")
    saved_bytes = before["devices"][0]["peak_allocated_bytes"] - after["devices"][0]["peak_allocated_bytes"]
    assert advice["saved_bytes"] == pytest.approx(saved_bytes, abs=1.1 * BATCH)
    assert saved_bytes > 4 * BATCH
    assert advice_on("recompute", after) is None


def test_a_model_whose_peak_is_its_weights_gets_no_advice_to_recompute():
    assert profile(MODEL + "for _ in range(4): train_step(16)")["advice"] == []


def test_an_evaluation_that_builds_a_graph_is_told(place):
    advice = advice_on("no_grad", profile(MODEL + EVALUATION, place))
    assert advice["line"]["line"] == line_of("float(model", MODEL + EVALUATION)
    assert 3 * BATCH <= advice["kept_bytes"] <= 4 * BATCH * 1.02


@pytest.mark.parametrize(
    "change",
    [
        ("def evaluate", "@paddle.no_grad()\ndef evaluate"),
        ("float(model", "_ > 2 and paddle.grad(model(paddle.ones([8, 512])), model.parameters()); float(model"),
        # As for a saliency map, or an adversarial example.
        ('"float32"))).mean())', '"float32"))).mean().backward() or 0)'),
    ],
)
def test_an_evaluation_with_no_graph_or_a_use_for_it_is_not(change):
    assert change[0] in EVALUATION
    assert advice_on("no_grad", profile(MODEL + EVALUATION.replace(*change))) is None
