"""`diff`, `check`, `list`, DataFrames and kept captures, on one real pair of runs."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest

import paddlemem
from paddlemem import cli
from tests.core.run.samples import copy_of_sample
from tests.kernel import Kernel
from tests.support import MIB, succeed

TRAIN = """
def {name}():
    model = paddle.nn.Sequential(("wide", paddle.nn.Linear(64, 1024)), ("head", paddle.nn.Linear(1024, 4)))
    optimizer = paddle.optimizer.{optimizer}(1e-3, parameters=model.parameters())
    for _ in range(150):
        model(paddle.randn([32, 64])).mean().backward()
        optimizer.step(); optimizer.clear_grad(); time.sleep(0.01)
        {storing}
"""
BOTH = f"""import time, numpy as np, paddle, paddlemem
history = []
{TRAIN.format(name="leaking", optimizer="Adam", storing="history.append(np.ones(2**17))")}
{TRAIN.format(name="mended", optimizer="SGD", storing="pass")}
with paddlemem.profile("runs/before", keep_captures=True, view="none"):
    leaking()
history.clear()
with paddlemem.profile("runs/after", view="none") as run:
    mended()
run.check(no_leak=True, max_peak="2G")
"""
WIDE_BYTES = 4 * (64 * 1024 + 1024)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("proving")
    (folder / "train.py").write_text(BOTH)
    succeed(sys.executable, "train.py", cwd=folder)
    return folder / "runs"


def command(capsys, *words):
    code = cli.main([*map(str, words)])
    return code, capsys.readouterr().out


def test_diff_names_what_went_and_how_the_peak_changed_though_every_line_moved(runs, capsys):
    found = json.loads(command(capsys, "diff", runs / "before", runs / "after", "--json")[1])
    (suspect,), (step,) = found["suspects"], found["step_peaks"]
    assert (found["outcome"], suspect["change"], suspect["before"]["holder"]) == ("fixed", "gone", "history")
    parts = {part["part"]: (part["before_bytes"], part["after_bytes"]) for part in step["parts"]}
    assert parts["parameters"][0] == parts["parameters"][1]
    assert parts["optimizer"][0] - parts["optimizer"][1] == pytest.approx(2 * parts["parameters"][0], rel=0.05)
    assert step["layers"][0]["layer"].endswith("wide")
    assert step["layers"][0]["before_bytes"] - step["layers"][0]["after_bytes"] >= WIDE_BYTES
    assert found == paddlemem.diff(paddlemem.load(runs / "before"), runs / "after").to_dict()

    assert "New: history" in command(capsys, "diff", runs / "after", runs / "before")[1]
    command(capsys, "diff", runs / "before", runs / "after", "--html", "diff.html", "--share", "--lang", "zh")
    assert re.search(r">已消失<.*?>history<", Path("diff.html").read_text(), re.DOTALL)
    assert "history.append" not in Path("diff.html").read_text()


def test_diff_shows_itself_in_a_notebook(runs):
    with Kernel(runs) as kernel:
        shown = kernel.run("%load_ext paddlemem\n%paddlemem diff before after")
        assert re.search(r">gone<.*?>history<", shown.html, re.DOTALL)
        assert shown.has_widget
        assert kernel.run("%paddlemem diff before").status == "error"


def test_check_fails_the_job_and_the_test(runs, capsys):
    assert command(capsys, "check", runs / "after", "--no-leak", "--max-peak", "2G")[0] == 0
    assert command(capsys, "check", runs / "after", "--no-leak", "--max-peak", "2M")[0] == 1
    assert command(capsys, "check", runs / "before", "--no-leak")[0] == 1
    assert command(capsys, "check", runs / "before")[0] == 2
    with pytest.raises(AssertionError, match=r"history +train.py:\d+ +history.append"):
        paddlemem.load(runs / "before").check(no_leak=True)


def test_dataframes_have_the_figures_and_keep_their_columns_when_empty(runs):
    before, after = paddlemem.load(runs / "before"), paddlemem.load(runs / "after")
    suspects, timeline = before.to_dataframe("suspects"), before.to_dataframe("timeline")
    assert list(suspects.holder) == ["history"]
    assert suspects.kept_at[0] == "train.py:{line}".format(**before.suspects[0]["kept_at"])
    heap = timeline[timeline.series == "heap"].groupby("step").bytes.min()
    assert (heap.iloc[-2] - heap.iloc[5]) / (heap.index[-2] - heap.index[5]) == pytest.approx(MIB, rel=0.1)
    assert timeline[timeline.series == "main"].bytes.max() == before.to_dict()["peak_bytes"]
    assert len(before.to_dataframe("ops")) == len(before.to_dict()["ops"])
    assert after.to_dataframe("suspects").empty
    assert after.to_dataframe("suspects").dtypes.equals(suspects.dtypes)


def test_without_pandas_that_is_said(runs, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(paddlemem.PaddlememError, match="pip install pandas"):
        paddlemem.load(runs / "after").to_dataframe("timeline")


def test_kept_captures_open_in_memrays_own_reporter(runs):
    assert not (runs / "after/captures").exists()
    largest = max((runs / "before/captures").glob("*.bin"), key=lambda path: path.stat().st_size)
    succeed(sys.executable, "-m", "memray", "flamegraph", "--leaks", "-o", "flame.html", largest)
    assert "history.append" in Path("flame.html").read_text()


def test_list_shows_each_run_and_changes_nothing(runs, capsys):
    shutil.copytree(runs, "paddlemem-runs")
    copy_of_sample(Path("旧的"), started_unix_s=1.0)
    copy_of_sample(Path("newer"), format=99)
    Path("other-tool").mkdir()
    Path("other-tool/run.json").write_text("{}")
    files = sorted(Path().rglob("*"))

    listed = json.loads(command(capsys, "list", "--json")[1])
    assert [(run["path"], run["verdict"]) for run in listed] == [
        *(("newer", None), ("旧的", "leak"), ("paddlemem-runs/before", "leak"), ("paddlemem-runs/after", "stable"))
    ]
    assert listed[-1]["size_bytes"] == sum(path.stat().st_size for path in (runs / "after").iterdir())
    assert "cannot be read" in command(capsys, "list")[1]
    assert command(capsys, "list", "absent")[0] == 2
    assert sorted(Path().rglob("*")) == files
