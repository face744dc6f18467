"""A trainer that was installed with `pip install -t`, under a callback of the user's."""

from pathlib import Path

from paddlemem.core.run.folder import RunFolder
from paddlemem.core.run.records import Note
from tests.core.run.samples import copy_of_sample
from tests.support import install_by_hand, line_of, paced, report

TRAINER = """
import numpy as np
from tables import TABLES

def heat_map():
    return np.ones(int(1.1 * 2**20), "uint8")

def train(step, callback):
    for _ in range(150):
        step()
        boxes = np.zeros(4)
        boxes.resize(8)
        callback.on_step_end()
"""


def test_the_holder_and_lines_are_the_callbacks(paddle_process):
    install_by_hand(Path("somewhere"), "suite", {"suite/__init__.py": "", "suite/engine.py": TRAINER})
    install_by_hand(Path("somewhere"), "tables", {"tables.py": "TABLES = [{'n': [n]} for n in range(50_000)]"})
    code = paced("""
        import sys; sys.path.insert(0, "somewhere")
        from suite import engine
        class History:
            def __init__(self): self.maps = []
            def on_step_end(self):
                heat = engine.heat_map()  # allocates
                self.maps.append(heat)  # keeps
        history = History()
        engine.train(paced_step, history)
    """)
    found = paddle_process.profile(code)
    top = found["suspects"][0]
    assert (found["verdict"], found["notes"], top["holder"]) == ("leak", [], "history.maps")
    assert top["allocated_at"] == {"file": "train.py", "line": line_of("# allocates", code)}
    assert top["kept_at"] == {"file": "train.py", "line": line_of("# keeps", code)}


def test_an_old_run_still_says_that_resizing_turned_its_lines_off():
    RunFolder.open(copy_of_sample(Path("run"))).journal("notes").write(Note(1.0, "resizes_in_place"))
    assert any("resizes an array in place" in note for note in report()["notes"])
