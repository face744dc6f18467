import dataclasses
import json
import shutil
from pathlib import Path

import pytest

import paddlemem
from paddlemem.core.run import records
from paddlemem.core.run.codec import Record, decode_record, encode_record

LATER = "from a later release"
SAMPLES = sorted(path.parent for path in Path(__file__).parent.rglob("run.json"))
# The stored keys whose values come from a list, and the kind of record that each is looked for in.
CHOICES = [
    ("ProcessStarted", "role"),
    ("MachineSample", "role"),
    ("MachineSample", "limit_source"),
    ("Reading", "step_source"),
    ("PhaseTotal", "phase"),
    ("OpWindow", "phase"),
    ("OpWindow", "label"),
    ("Holder", "category"),
    ("Ending", "how"),
]


def changed(record, **stored):
    return decode_record(json.dumps(json.loads(encode_record(record)) | stored).encode())


def test_a_renamed_record_and_field_keep_their_stored_names():
    sample = records.GpuSample(1.0, "GPU-1", 2, 3, (records.GpuProcess(7, "python", 2, True),))
    stored = json.loads(encode_record(sample))
    assert (stored["kind"], stored["tenants"][0]["pid"]) == ("CardSample", 7)
    assert decode_record(json.dumps(stored).encode()) == sample


def test_two_records_cannot_have_one_tag():
    with pytest.raises(TypeError, match="Reading"):
        type("Another", (Record,), {}, tag="Reading")


@pytest.mark.parametrize(
    ("record", "field", "read_as"),
    [
        (records.PhaseSpan("data", 1.0, 2.0), "phase", LATER),
        (records.Holder(1, "kept", "", "graph", "list", "Tensor", None, False, ()), "category", LATER),
        (records.ProcessStarted(1.0, 7, "main", "3.11"), "role", "child"),
        (records.Ending(9.0, "finished", "x"), "how", "lost"),
    ],
)
def test_an_unknown_value_leaves_the_other_fields(record, field, read_as):
    assert changed(record, **{field: LATER}) == dataclasses.replace(record, **{field: read_as})
    assert changed(record, **{field: 3}) is None


def with_later_value(value, key):
    if isinstance(value, list):
        return [with_later_value(item, key) for item in value]
    if isinstance(value, dict):
        return {name: LATER if name == key else with_later_value(item, key) for name, item in value.items()}
    return value


@pytest.mark.parametrize(("kind", "key"), CHOICES)
def test_a_run_with_unknown_values_is_still_shown(kind, key):
    changes = 0
    for number, sample in enumerate(SAMPLES):
        folder = Path(shutil.copytree(sample, str(number)))
        for journal in folder.glob("*.jsonl"):
            lines = [json.loads(line) for line in journal.read_text().splitlines()]
            later = [with_later_value(line, key) if line["kind"] == kind else line for line in lines]
            journal.write_text("".join(json.dumps(line) + "\n" for line in later))
            changes += later != lines
        before, after = paddlemem.load(sample), paddlemem.load(folder, lang="zh")
        assert (after.steps, after.to_dict()["peak_bytes"]) == (before.steps, before.to_dict()["peak_bytes"])
        assert [suspect["holder"] for suspect in after.suspects] == [suspect["holder"] for suspect in before.suspects]
        assert after.to_dict()["summary"].partition("。")[0] in str(after)
        assert after.save_html("report.html").stat().st_size
    assert changes


def test_an_unknown_ending_does_not_pass_a_check():
    folder = Path(shutil.copytree(Path(__file__).with_name("format-1-finished"), "run"))
    paddlemem.load(folder).check(max_peak="10G")
    owner = folder / "owner.jsonl"
    owner.write_text(owner.read_text().replace('"finished"', '"preempted"'))
    with pytest.raises(AssertionError, match="did not end well"):
        paddlemem.load(folder).check(max_peak="10G")
