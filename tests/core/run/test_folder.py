import dataclasses
import json
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import paddlemem
from paddlemem.core.run.capture import capture_path, claim
from paddlemem.core.run.folder import RunFolder
from paddlemem.core.run.reader import RunReader
from paddlemem.core.run.records import CellMark
from tests.analysis.made_up import MANIFEST
from tests.core.run.samples import SAMPLE
from tests.support import PADDLEMEM, execute, paced


@pytest.fixture
def folder():
    return Path(shutil.copytree(SAMPLE, "run"))


def test_a_format_1_folder_opens_whole():
    found = paddlemem.load(SAMPLE).to_dict()
    assert (found["verdict"], found["steps"], found["growth"]["phase"]) == ("leak", 60, "training")
    assert found["suspects"][0]["allocated_at"] == {"file": "train.py", "line": 11}
    assert found["suspects"][0]["stack"][0]["source"] == "kept.append(np.ones(2**18))"
    assert (found["suspects"][0]["holder"], found["suspects"][0]["kept_at"]["line"]) == ("kept", 11)
    assert found["phases"]["backward"]["count"] == 60
    assert found["ending"] == {"cause": "none", "certain": True, "facts": {}}


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.floats(0, 1), min_size=3, max_size=3))
def test_journals_cut_at_any_byte_still_open(folder, shares):
    for journal, share in zip(sorted(SAMPLE.glob("*.jsonl")), shares, strict=True):
        whole = journal.read_bytes()
        (folder / journal.name).write_bytes(whole[: int(share * len(whole))])
    assert str(paddlemem.load(folder)).startswith("paddlemem [")


@pytest.fixture(scope="module")
def dead_run(tmp_path_factory):
    parent = tmp_path_factory.mktemp("dead")
    code = paced("import os\nkept = []\nfor _ in range(60): paced_step(); kept.append(np.ones(2**17))\nos.abort()")
    (parent / "train.py").write_text(code)
    execute(*PADDLEMEM, "run", "-o", "run", "train.py", cwd=parent)
    return parent / "run"


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.floats(0, 1) | st.just(1), min_size=5, max_size=5))
def test_a_dead_run_opens_with_any_file_cut_at_any_byte(dead_run, shares):
    Path("cut").mkdir(exist_ok=True)
    for file, share in zip(sorted(dead_run.glob("*.json*")), shares, strict=True):
        whole = file.read_bytes()
        Path("cut", file.name).write_bytes(whole[: int(share * len(whole))])
    run = paddlemem.load("cut")
    assert str(run).startswith("paddlemem [")
    assert run.to_dict()["ending"]["cause"] == "other-crash"


def test_unknown_and_damaged_records_are_skipped(folder):
    lines = [b'{"kind":"FromTheFuture"}', b"\xff\x00", b"[1]", b'{"kind":"Reading","at_s":"soon"}', b'{"kind":[]}']
    before = paddlemem.load(folder).to_dict()
    for journal in folder.glob("*.jsonl"):
        journal.write_bytes(b"\n".join([*lines, journal.read_bytes().replace(b'{"kind"', b'{"new":1,"kind"')]))
    assert paddlemem.load(folder).to_dict() == before


def test_a_record_is_read_once_and_only_when_it_is_whole():
    folder = RunFolder.create("run", MANIFEST)
    reader = RunReader(folder)
    folder.journal("owner").write(CellMark(1.0, "单元 1"))
    whole = (folder.path / "owner.jsonl").read_bytes()
    (folder.path / "owner.jsonl").write_bytes(whole + whole[:20])
    assert reader.read().cells == [CellMark(1.0, "单元 1")]
    (folder.path / "owner.jsonl").write_bytes(whole * 2)
    assert reader.read().cells == [CellMark(1.0, "单元 1")] * 2


def test_a_newer_format_asks_for_an_upgrade(folder):
    (folder / "run.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(paddlemem.PaddlememError, match="format 99, from a newer paddlemem"):
        paddlemem.load(folder)


def test_default_folders_never_collide_or_leave_their_parent():
    manifest = dataclasses.replace(MANIFEST, name="../../训练 1")
    paths = {RunFolder.create(None, manifest).path for _ in range(3)}
    assert len(paths) == 3
    assert all(path.parent == Path("paddlemem-runs").resolve() and "训练-1" in path.name for path in paths)


def test_only_six_captures_are_on_disk_at_a_time(tmp_path):
    captures = [capture_path(tmp_path, pid, 1.0) for pid in range(8)]
    assert [claim(capture) for capture in captures] == [True] * 6 + [False] * 2
    captures[0].unlink()
    assert claim(captures[7])
    assert len(list(tmp_path.glob("*.capture"))) == 6
