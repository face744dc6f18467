"""Folders that a release wrote read as they did then."""

import json

import pytest

from paddlemem.core.run.codec import decode_record, encode_record
from tests.core.run.neutral import traces_of_a_machine
from tests.core.run.samples import RELEASED
from tests.support import report

SENTENCES = ("summary", "notes", "next")
# These figures come from a fit, which may improve.
FITTED = ("growth", "forecast", "suspects", "bounded", "overhead_bytes")
FITTED_FIGURES = ("grown_bytes", "bytes_per_", "earliest_", "latest_", "overhead_bytes")

pytestmark = pytest.mark.parametrize("folder", RELEASED.values(), ids=RELEASED)


def leaves(value, path=()):
    """By path, so that keys which were added since can be ignored. Of a sentence, only that it is there."""
    if isinstance(value, dict):
        return {at: leaf for key, inner in value.items() for at, leaf in leaves(inner, (*path, key)).items()}
    if isinstance(value, list):
        return {(*path, "length"): len(value), **leaves(dict(enumerate(value)), path)}
    return {path: bool(value) if set(path) & set(SENTENCES) else value}


def assert_keeps(now, then):
    now, then = leaves(now), leaves(then)
    assert {path: now.get(path, "missing") for path in then} == then


def test_the_report_has_the_same_values(folder):
    now, then = report(folder), json.loads(folder.with_suffix(".json").read_text(encoding="utf-8"))
    if then["bounded"] and then["forecast"]:
        # The release also counted growth that stops at a bound, and so forecast too early.
        assert now["forecast"].keys() >= then["forecast"].keys()
        assert now["forecast"]["earliest_s"] > then.pop("forecast")["latest_s"]
    now, then = leaves(now), leaves(then)
    for path, value in (released := dict(then)).items():
        if value is not None and path[0] in FITTED and str(path[-1]).startswith(FITTED_FIGURES):
            scale = released["growth", "grown_bytes"] if path == ("overhead_bytes",) else value
            then[path] = pytest.approx(value, abs=0.02 * scale)
        if path[0] == "advice" and path[-1] == "saved_bytes":
            # An estimate. It now allows for what recomputing may keep itself, and so errs low.
            then[path] = pytest.approx(0.9 * value, rel=0.1)
    assert {path: now.get(path, "missing") for path in then} == then


def test_no_line_or_field_is_dropped(folder):
    lines = [line for journal in folder.glob("*.jsonl") for line in journal.read_bytes().splitlines()]
    assert lines
    for line in lines:
        record = decode_record(line)
        assert record, line
        assert_keeps(json.loads(encode_record(record)), json.loads(line))


def test_the_folder_names_no_machine(folder):
    files = {path.name: path.read_text(encoding="utf-8") for path in [*folder.iterdir(), folder.with_suffix(".json")]}
    assert traces_of_a_machine(files) == []
