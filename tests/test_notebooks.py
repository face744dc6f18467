"""Runs each notebook in a real kernel, and checks that its outputs say what its text claims."""

import html
import re
import shutil
import sys
from pathlib import Path

import nbformat
import pytest

import paddlemem
from tests.installed.environments import CHECKOUT, activated
from tests.kernel import Kernel
from tests.support import MIB, wait_until

NOTEBOOKS = CHECKOUT / "notebooks"
# What Binder's 2 GB leave, beside the server and the monitor.
MOST_BYTES = 1400 * MIB
# By the cell's place among the code cells.
CLAIMS = {
    "1-quick-start": {3: ["Leaking", "history", "Cell 3:5"], 4: ["history"], 5: ["Stable"], 6: ["RAM and verdict"]},
    "1-quick-start.zh-CN": {3: ["内存泄漏", "history", "Cell 3:5"], 4: ["history"], 5: ["稳定"], 6: ["显卡"]},
    "2-ram-climbs-until-it-dies": {3: ["Out of RAM", "not the cause", "metric.best", "view"], 6: ["Stable"]},
    "3-a-leak-in-a-worker": {3: ["Leaking", "worker", "transform.earlier", "train_mixup.py:17"], 4: ["Stable"]},
    "4-making-it-fit": {
        3: ["Out of RAM", "Try a batch of"],
        5: ["activations", "Use a batch"],
        6: ["should fit in 2 GiB"],
    },
    "4-making-it-fit.zh-CN": {3: ["试试把批大小从 128"], 5: ["预计张量峰值"], 6: ["应当也能放进 2 GiB"]},
    "5-after-the-kernel-died": {4: ["died"], 5: ["Out of RAM, likely", "The leak: activations"]},
    "6-reading-a-crash-log": {2: ["shared memory"], 3: ["not the cause"]},
}


@pytest.fixture
def kernel(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", activated(sys.executable)["PATH"])
    shutil.copy(NOTEBOOKS / "small_machine.py", tmp_path)
    with Kernel(tmp_path) as kernel:
        yield kernel


def output_of(cell, kernel):
    tags = cell.metadata.get("tags", [])
    if "kills-kernel" in tags:
        kernel.client.execute(cell.source)
        wait_until(lambda: not kernel.manager.is_alive())
        kernel.restart()
        return ""
    outcome = kernel.run(cell.source)
    assert (outcome.status == "error") == ("raises-exception" in tags), outcome.traceback
    return outcome.text + (outcome.value or "") + html.unescape(re.sub("<[^>]*>", "", outcome.html))


@pytest.mark.parametrize("path", sorted(NOTEBOOKS.glob("*.ipynb")), ids=lambda path: path.stem)
def test_the_story_is_true_and_fits_binder(path, kernel):
    cells = [cell for cell in nbformat.read(path, as_version=4).cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in cells)
    outputs = {number: output_of(cell, kernel) for number, cell in enumerate(cells, 1)}

    for number, claims in CLAIMS[path.stem].items():
        assert [claim for claim in claims if claim not in outputs[number]] == [], outputs[number]
    for run in Path().glob("paddlemem-runs/*"):
        assert paddlemem.load(run).to_dict()["peak_bytes"] < MOST_BYTES
