"""Ops and peaks, against figures worked out from the shapes."""

import pytest

from tests.device.model import BATCH, MODEL, TRAIN, WEIGHT, profile
from tests.support import line_of


def about(size_bytes):
    return pytest.approx(size_bytes, rel=0.02, abs=20_000)


def ops_of(found, name, layer=None):
    return [op for op in found["ops"] if op["name"] == name and layer in (None, op["layer"])]


def sizes(op):
    return op["allocated_bytes"], op["freed_bytes"], op["kept_bytes"]


def test_each_op_and_the_peak_match_the_shapes(place):
    found = profile(MODEL + TRAIN, place)
    resting = 3 * WEIGHT * 4  # weights, gradients and Adam's two moments

    (matmul,), (tanh,) = (
        ops_of(found, name, layer) for name, layer in [("matmul", "backbone.stage2.fc"), ("tanh", "backbone.stage2")]
    )
    assert (matmul["phase"], matmul["line"]["line"]) == ("forward", line_of("self.fc(x)", MODEL))
    assert sizes(matmul) == (about(BATCH), about(0), about(BATCH))
    # The input, the first stage's output, and its own.
    assert matmul["level_bytes"] == about(resting + 3 * BATCH)
    # tanh's gradient needs only its output, so its input goes.
    assert (tanh["line"]["line"], sizes(tanh)) == (line_of("tanh", MODEL), (about(BATCH), about(BATCH), about(0)))
    assert tanh["level_bytes"] == about(resting + 4 * BATCH)

    first, second, _ = (ops_of(found, "matmul_grad", f"backbone.stage{n}.fc")[0] for n in (1, 2, 3))
    assert (second["phase"], second["line"]) == ("backward", matmul["line"])
    assert second["allocated_bytes"] == about(BATCH + WEIGHT)
    assert first["allocated_bytes"] == about(WEIGHT)  # the input needs no gradient
    updates = ops_of(found, "adam_")
    assert [(op["phase"], op["kept_bytes"]) for op in updates] == [("optimizer", about(0))] * 3

    (peak,) = found["step_peaks"]
    # The peak is in the last stage's backward pass. Only a device with its own kernel runs tanh_grad in place.
    op, layer, activations, flowing = (
        ("tanh_grad", "backbone.stage3", 3 * BATCH, 2 * BATCH)
        if place == "sim"
        else ("matmul_grad", "backbone.stage3.fc", 2 * BATCH, 2 * BATCH + WEIGHT)
    )
    assert (peak["method"], peak["op"]["name"], peak["op"]["layer"]) == ("tracer", op, layer)
    parts = {part: size for part, size in peak["parts"].items() if part != "unused"}
    assert parts == {
        "parameters": about(3 * WEIGHT),
        "gradients": about(3 * WEIGHT + flowing),
        "optimizer": about(6 * WEIGHT),
        "activations": about(activations),
        "other": about(BATCH),
    }
    assert sum(parts.values()) == peak["allocated_bytes"] == max(op["level_bytes"] for op in found["ops"])
    of_stage2 = {(row["layer"], row["part"]): row["bytes"] for row in peak["layers"] if "stage2" in row["layer"]}
    assert of_stage2 == {
        ("backbone.stage2", "activations"): about(BATCH),
        ("backbone.stage2.fc", "parameters"): about(WEIGHT),
        ("backbone.stage2.fc", "gradients"): about(WEIGHT),
        ("backbone.stage2.fc", "optimizer"): about(2 * WEIGHT),
    }


def test_the_parts_sum_to_paddles_own_counters_which_stay_as_they_were(device):
    counters = "print(*(paddle.base.core.device_memory_stat_peak_value(kind, 0) for kind in ('Allocated', 'Reserved')))"
    found = profile(MODEL + TRAIN + counters, device)
    allocated, reserved = map(int, found["stdout"].split()[-2:])
    (peak,) = found["step_peaks"]
    assert (peak["allocated_bytes"], sum(peak["parts"].values())) == (allocated, reserved)
    assert found["devices"][0]["peak_allocated_bytes"] == allocated


def test_a_new_peak_is_traced_afresh(device):
    code = MODEL + "for step in range(30): train_step(128 if step < 20 else 1024)"
    (peak,) = profile(code, device)["step_peaks"]
    assert peak["step"] > 21
    assert peak["parts"]["activations"] >= 2 * BATCH


def test_a_single_higher_step_is_told_and_rules_out_advice_on_the_batch(device):
    found = profile(MODEL + "for step in range(12): train_step(2048 if step == 6 else 128)", device)
    assert found["devices"][0]["peak_allocated_bytes"] == about(12 * WEIGHT + 6 * 2 * BATCH)
    assert found["step_peaks"][0]["allocated_bytes"] < 13 * WEIGHT + BATCH
    assert "batch" not in [advice["kind"] for advice in found["advice"]]


@pytest.mark.parametrize("before", ["", "paddle.summary(model, (1, 512)); model.train()\n"])
def test_a_step_that_runs_out_of_memory_is_traced_up_to_the_op(sim, monkeypatch, before):
    monkeypatch.setenv("SIM_DEVICE_MIB", "10")
    found = profile(MODEL + before + "try: train_step()\nexcept OSError: print('full')", sim)
    (peak,) = found["step_peaks"]
    assert ("full" in found["stdout"], peak["finished"], found["advice"]) == (True, False, [])
    # 3 MiB of weights and three batches fit. The fourth is the second tanh's.
    assert (found["ops"][-1]["name"], found["ops"][-1]["layer"]) == ("tanh", "backbone.stage2")


def test_a_model_that_is_called_many_times_in_the_first_step_is_traced_throughout():
    code = "x = paddle.ones([64, 512])\nsum(model(x).mean() for _ in range(6)).backward(); optimizer.step()"
    assert len(ops_of(profile(MODEL + code), "tanh")) == 18


def test_an_activation_layer_that_blocks_share_is_named_by_its_caller():
    shared = MODEL.replace("class Stage", "TANH = nn.Tanh()\nclass Stage").replace("paddle.tanh(", "self.act(")
    found = profile(shared.replace("bias_attr=False)", "bias_attr=False); self.act = TANH") + TRAIN)
    assert [op["layer"] for op in ops_of(found, "tanh")] == [f"backbone.stage{n}.act" for n in (1, 2, 3)]


@pytest.mark.parametrize("full_graph", [True, False])
def test_ops_within_to_static(full_graph):
    found = profile(MODEL + f"model = paddle.jit.to_static(model, full_graph={full_graph})\n" + TRAIN)
    forward = [op for op in found["ops"] if op["name"] in ("matmul", "matmul_v2")]
    assert [(op["phase"], op["allocated_bytes"]) for op in forward] == [("forward", about(BATCH))] * 3
    backward = [op for op in found["ops"] if op["name"] in ("matmul_grad", "matmul_v2_grad")]
    assert [op["phase"] for op in backward] == ["backward"] * 3
    parts = found["step_peaks"][0]["parts"]
    assert (parts["parameters"], parts["optimizer"]) == (about(3 * WEIGHT), about(6 * WEIGHT))


STATIC = """\
import numpy as np, paddle
paddle.enable_static()
x = paddle.static.data("x", [-1, 512])
for _ in range(3):
    x = paddle.tanh(paddle.static.nn.fc(x, 512, bias_attr=False))
loss = x.mean()
paddle.optimizer.Adam().minimize(loss)
executor = paddle.static.Executor(paddle.CPUPlace())
executor.run(paddle.static.default_startup_program())
for _ in range(4):
    executor.run(feed={"x": np.ones([1024, 512], "float32")}, fetch_list=[loss])
"""


def test_ops_of_a_static_program():
    found = profile(STATIC)
    assert [op["phase"] for op in found["ops"] if op["name"].startswith("tanh_grad")] == ["backward"] * 3
    products = [op for op in found["ops"] if op["name"] in ("matmul", "mul")]
    expected = ("forward", about(BATCH), line_of("feed=", STATIC))
    assert [(op["phase"], op["allocated_bytes"], op["line"]["line"]) for op in products] == [expected] * 3
    assert [op["phase"] for op in found["ops"] if op["name"].startswith("adam")] == ["optimizer"] * 3
    parts = found["step_peaks"][0]["parts"]
    assert (parts["parameters"], parts["optimizer"]) == (about(3 * WEIGHT), about(6 * WEIGHT))


def test_the_backward_ops_of_a_layer_with_a_bias_are_its_own():
    found = profile(MODEL.replace(", bias_attr=False", "") + TRAIN)
    layers = [op["layer"] for op in found["ops"] if op["name"] in ("add_grad", "matmul_grad", "linear_grad")]
    assert list(dict.fromkeys(layers)) == [f"backbone.stage{n}.fc" for n in (3, 2, 1)]


def test_beside_the_users_profiler_the_counter_is_used_and_both_work():
    code = """
profiler = paddle.profiler.Profiler(on_trace_ready=lambda _: None)
profiler.start()
for _ in range(4): train_step(); profiler.step()
profiler.stop()
profiler.summary()
"""
    found = profile(MODEL + code)
    assert "matmul" in found["stdout"]
    (peak,) = found["step_peaks"]
    assert (peak["method"], peak["parts"]["parameters"]) == ("counter", about(3 * WEIGHT))
    (product,) = [op for op in found["ops"] if (op["layer"], op["phase"]) == ("backbone.stage2.fc", "forward")]
    assert product["kept_bytes"] == about(BATCH)


def test_no_ops_turns_the_windows_off():
    found = profile(MODEL + TRAIN, "cpu", "--no-ops")
    assert (found["steps"], found["ops"], found["step_peaks"]) == (4, None, [])
