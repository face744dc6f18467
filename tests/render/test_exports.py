"""A run as a Chrome trace, and as VisualDL's scalars."""

import json
import sys
from pathlib import Path

import pytest

from paddlemem import cli
from tests.analysis.leaks.recordings import unpack
from tests.device.model import MODEL, profile
from tests.support import MIB, paced, profile_script, succeed

READ_SCALARS = """
import glob, json, sys, visualdl
found = {}
for file in glob.glob(sys.argv[1] + "/**/vdlrecords*", recursive=True):
    reader = visualdl.LogReader(file_path=file)
    for tag in reader.get_tags().get("scalar", []):
        found[tag] = [(each.id, each.value) for each in reader.get_data("scalar", tag)]
print(json.dumps(found))
"""


def scalars(folder):
    return json.loads(succeed(sys.executable, "-c", READ_SCALARS, folder).stdout.splitlines()[-1])


def test_a_trace_has_counters_steps_and_nested_ops():
    found = profile(MODEL + "for _ in range(6): train_step()")
    assert cli.main(["report", "run", "--trace", "trace.json"]) == 0
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    tracks = {event["args"]["name"]: event["tid"] for event in events if event["name"] == "thread_name"}
    step_track = next(name for name in tracks if name.startswith("Tensors in RAM"))

    def spans(track):
        return [
            (e["name"], e["ts"], e["ts"] + e["dur"]) for e in events if e["ph"] == "X" and e["tid"] == tracks[track]
        ]

    def highest(counter):
        return max(e["args"]["bytes"] for e in events if e["ph"] == "C" and e["name"] == counter)

    assert [name for name, *_ in spans("Steps")] == list("23456")
    assert highest("RAM: main process") == found["peak_bytes"]
    assert highest(step_track) == found["step_peaks"][0]["allocated_bytes"]
    (backward,) = [span for span in spans(step_track) if span[0] == "backward"]
    inside = [name for name, start, end in spans(step_track) if backward[1] <= start and end <= backward[2]]
    assert inside.count("matmul_grad") == 3
    assert not any(a < c < b < d for _, a, b in spans(step_track) for _, c, d in spans(step_track))


def test_a_trace_replaces_only_an_earlier_one(capsys):
    folder = str(unpack("leak_numpy_view"))
    Path("mine.json").write_text("{}")
    assert [cli.main(["report", folder, "--trace", name]) for name in ("trace.json", "trace.json", "mine.json")] == [
        0,
        0,
        2,
    ]
    assert Path("mine.json").read_text() == "{}"


def test_visualdl_gets_memory_by_step_beside_the_users_loss():
    code = paced("""
        import visualdl
        kept = []
        with visualdl.LogWriter("log") as writer:
            for step in range(1, 101):
                writer.add_scalar("loss", train_step(), step)
                kept.append(np.ones(2**17)); time.sleep(0.02)
    """)
    profile_script(code, "--visualdl", "log")
    assert cli.main(["report", "run", "--visualdl", "later"]) == 0

    for found in (scalars("log"), scalars("later")):
        heap = dict(found["memory_MiB/RAM_heap"])
        first, last = min(step for step in heap if step > 10), max(heap)
        assert [step for step, _ in found["memory_MiB/RAM_heap"]] == sorted(heap)
        assert (heap[last] - heap[first]) * MIB == pytest.approx((last - first) * 2**20, rel=0.2)
    assert len(scalars("log")["loss"]) == 100
    assert len(list(Path("log").glob("vdlrecords*"))) == 1
