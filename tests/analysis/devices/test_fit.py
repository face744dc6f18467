"""Each change is checked by running its lines as they are printed."""

import json
import os
import sys

import pytest

from paddlemem import cli
from paddlemem.analysis.findings import Change, Fit
from paddlemem.core.suites import SETTINGS, SUITE_NAMES
from paddlemem.render.words.settings import lines_for
from tests.device.building import HERE
from tests.device.model import MODEL, TRAIN, profile
from tests.support import MIB, PADDLEMEM, execute, report, succeed, write_script

NETS = HERE / "nets.py"


def fit_of(capsys, *flags, folder="run"):
    capsys.readouterr()
    assert cli.main(["report", folder, "--json", *flags]) == 0
    return json.loads(capsys.readouterr().out)["fit"]


def peak_with(change, *arguments, **settings):
    return int(succeed(sys.executable, NETS, *arguments, json.dumps(change), **settings).stdout.split()[-1])


@pytest.mark.parametrize(
    ("net", "batch", "mode", "kinds"),
    [
        ("transformer", 32, "eager", {"batch", "recompute"}),
        ("conv_net", 48, "static", {"batch", "optimizer"}),
        ("conv_net", 48, "evaluating", {"no_grad"}),
    ],
)
def test_each_estimate_for_ram_is_within_a_tenth(net, batch, mode, kinds):
    succeed(*PADDLEMEM, "run", "-o", "run", NETS, net, "cpu", batch, mode)
    changes = report()["fit"]["changes"]
    assert {change["kind"] for change in changes} == kinds
    for change in changes:
        assert change["peak_bytes"] == pytest.approx(peak_with(change, net, "cpu", batch, mode), rel=0.1), change


def test_what_is_said_to_fit_another_device_does(sim, capsys):
    succeed(*PADDLEMEM, "run", "-o", "run", NETS, "transformer", sim, 32)
    fit = fit_of(capsys, "--fit", "36M")
    verdicts = {change["kind"]: change["fits"] for change in fit["changes"]}
    assert (fit["fits"], verdicts["recompute"], verdicts["batch"]) == (False, True, True)
    assert True not in (verdicts["amp_o1"], verdicts["amp_o2"])  # which no test can run
    for change in (change for change in fit["changes"] if change["fits"]):
        assert peak_with(change, "transformer", sim, 32, "eager", env={**os.environ, "SIM_DEVICE_MIB": "36"}) < 36 * MIB

    assert fit_of(capsys, "--fit", "1G")["fits"] is True
    hopeless = fit_of(capsys, "--fit", "2M")
    assert (hopeless["no_batch_fits"], "batch" in [change["kind"] for change in hopeless["changes"]]) == (True, False)


def test_after_a_first_step_that_ran_out_the_batch_to_try_runs(sim, monkeypatch):
    monkeypatch.setenv("SIM_DEVICE_MIB", "40")
    assert execute(*PADDLEMEM, "run", "-o", "run", NETS, "transformer", sim, 128).returncode
    (change,) = report()["fit"]["changes"]
    assert (change["kind"], change["peak_bytes"], change["fits"]) == ("batch", None, None)
    assert change["count"] * change["accumulation"] == 128
    assert change["summary"] in report()["ending"]["next"]
    assert peak_with(change, "transformer", sim, 128, "eager") > 5 * MIB


def test_a_step_that_accumulates_already_keeps_its_effective_batch():
    before = {"kind": "batch", "accumulation": 3, "lines": "\nloss.backward()\nif step % 3 == 2: optimizer.step()"}
    succeed(*PADDLEMEM, "run", "-o", "run", NETS, "transformer", "cpu", 16, "eager", json.dumps(before))
    changes = {each["kind"]: each for each in report()["fit"]["changes"]}
    assert (changes["batch"]["count"], changes["batch"]["accumulation"]) == (8, 6)
    assert changes["recompute"]["peak_bytes"] == pytest.approx(
        peak_with(changes["recompute"], "transformer", "cpu", 16, "eager"), rel=0.1
    )


FROZEN = """
    import sys, paddle
    paddle.set_device(sys.argv[1])
    model = paddle.nn.Sequential(*[paddle.nn.Linear(1024, 1024) for _ in range(10)], paddle.nn.Linear(1024, 8))
    for parameter in model.parameters()[:-2]:
        parameter.stop_gradient = True
    optimizer = paddle.optimizer.Adam(parameters=model.parameters())
    for _ in range(3):
        model(paddle.ones([int(sys.argv[2]), 1024])).sum().backward()
        optimizer.step()
"""


def test_a_frozen_backbone_that_runs_out_is_training_and_needs_no_gradients(sim, monkeypatch):
    monkeypatch.setenv("SIM_DEVICE_MIB", "100")
    script = write_script(FROZEN)
    assert execute(*PADDLEMEM, "run", "-o", "run", script, sim, 6000).returncode
    fit = report()["fit"]
    assert (fit["no_batch_fits"], fit["fixed_bytes"]) == (False, pytest.approx(40 * MIB, rel=0.02))
    assert fit["changes"][0]["count"] * fit["changes"][0]["accumulation"] == 6000
    succeed(sys.executable, script, sim, fit["changes"][0]["count"])


def test_an_input_that_may_not_grow_with_the_batch_is_not_counted_on(sim, capsys):
    code = """
        import sys, paddle
        paddle.set_device(sys.argv[1])
        model = paddle.nn.Sequential(paddle.nn.Linear(32, 300), paddle.nn.Tanh(), paddle.nn.Linear(300, 32))
        optimizer = paddle.optimizer.SGD(parameters=model.parameters())
        for _ in range(3):
            (model(paddle.ones([24, 32])).sum() + model(paddle.ones([4800, 32])).sum()).backward()
            optimizer.step()
    """
    succeed(*PADDLEMEM, "run", "-o", "run", write_script(code), sim)
    assert [each["fits"] for each in fit_of(capsys, "--fit", "14M")["changes"] if each["kind"] == "batch"] == [None]


def test_under_model_fit_the_lines_are_for_that_and_a_small_ram_is_not_blamed_on_the_model(capsys):
    code = """
        import numpy as np, paddle
        def block(): return paddle.nn.Sequential(paddle.nn.Linear(32, 256), paddle.nn.Tanh(), paddle.nn.Linear(256, 32))
        model = paddle.Model(paddle.nn.Sequential(*[block() for _ in range(6)]))
        model.prepare(paddle.optimizer.Adam(parameters=model.parameters()), paddle.nn.MSELoss())
        exec(open("lines.py").read())
        model.fit([[np.ones([24, 100, 32], "f")] * 2] * 4, verbose=0)
    """
    script = write_script(code)
    write_script("", "lines.py")
    succeed(*PADDLEMEM, "run", "-o", "run", script)
    lines = {each["kind"]: each["lines"] for each in report()["fit"]["changes"]}
    assert lines["batch"] == "model.fit(..., batch_size=12, accumulate_grad_batches=2)"
    write_script(lines["recompute"], "lines.py")
    succeed(sys.executable, script)
    assert cli.main(["report", "run", "--fit", "50M"]) == 0
    assert "besides tensors" in " ".join(capsys.readouterr().out.split())


def test_half_the_workers_would_save_half_of_what_they_hold():
    code = (
        MODEL.replace("PLACE", "cpu")
        + """
import sys, time
class Rows(paddle.io.Dataset):
    def __len__(self): return 60
    def __getitem__(self, index):
        self.table = getattr(self, "table", None) or bytearray(b"1") * 100 * 2**20
        return np.ones(4, "float32"), 0
for _ in paddle.io.DataLoader(Rows(), num_workers=int(sys.argv[1])): train_step(8); time.sleep(0.03)
"""
    )
    succeed(*PADDLEMEM, "run", "-o", "run", write_script(code), 4)
    change = next(each for each in report()["fit"]["changes"] if each["kind"] == "workers")
    assert (change["count"], change["lines"]) == (2, "paddle.io.DataLoader(..., num_workers=2)")
    assert 200 * MIB <= change["before_bytes"] - change["peak_bytes"] <= 260 * MIB


def test_under_to_static_it_says_why_no_layer_is_named(capsys):
    profile(MODEL + "model = paddle.jit.to_static(model, full_graph=True)\n" + TRAIN)
    assert "batch" in [change["kind"] for change in report()["fit"]["changes"]]
    assert cli.main(["report", "run"]) == 0
    assert "A compiled program has no layers to name" in capsys.readouterr().out


@pytest.mark.parametrize("suite", [suite for suite in SUITE_NAMES if "batch" in SETTINGS[suite]])
def test_a_suite_gets_its_own_settings(suite):
    fit = Fit("gpu:0", (), (), None, None, 0, False, False, suite, "model", False)
    for kind in ("batch", "workers", "amp_o1", "amp_o2"):
        lines = lines_for(Change(kind, "gpu:0", 2, 1, count=7, accumulation=3), fit)
        assert lines.startswith("-")
        assert ("7" in lines) == (kind in ("batch", "workers"))
