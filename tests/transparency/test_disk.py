"""Training goes on whatever the run folder's disk does, and the user is told."""

import shutil
import tempfile
from pathlib import Path

import pytest

from paddlemem.core.run.folder import RunFolder
from paddlemem.core.run.reader import read_run
from tests.probe.helpers import note_codes
from tests.support import PADDLEMEM, line_of, paced, report, succeed, write_script

TRAINING = """
    import os, pathlib, shutil, paddlemem.probe.threads
    from paddlemem.probe.probe import Probe
    paddlemem.probe.threads._LONGEST_JOIN_S = 1000  # so that no wait for the disk can go unnoticed
    switch, folder, kept = pathlib.Path("switch"), Probe.active.state.folder, []
    class Tiles(paddle.io.Dataset):
        def __len__(self): return 1000
        def __getitem__(self, index):
            kept.append(np.ones(2**14))
            return np.ones(64, "float32")
    {begin}
    for batch in paddle.io.DataLoader(Tiles(), batch_size=4, num_workers=1):
        paced_step(batch)
        kept.append(np.ones(2**16))  # keeps
    {end}
    print(len(kept))
"""
UNTIL_REFUSED = "while not folder.disk_fault: time.sleep(0.01)"


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    if not shutil.which("g++"):
        pytest.skip("g++ is not on the PATH")
    path = tmp_path_factory.mktemp("disk") / "disk.so"
    succeed("g++", "-shared", "-fPIC", "-o", path, Path(__file__).with_name("disk.cc"), "-ldl")
    return path


@pytest.fixture
def train(library, monkeypatch, tmp_path):
    def train(begin, end=""):
        code = paced(TRAINING.format(begin=begin, end=end))
        with tempfile.TemporaryDirectory() as temporary:
            variables = {"LD_PRELOAD": library, "DISK_FOLDER": tmp_path / "run", "DISK_SWITCH": tmp_path / "switch"}
            for name, value in {**variables, "TMPDIR": temporary}.items():
                monkeypatch.setenv(name, str(value))
            done = succeed(*PADDLEMEM, "run", "-o", "run", write_script(code))
            assert not list(Path(temporary).glob("paddlemem*"))
        assert (done.stdout, "Traceback" in done.stderr) == ("250\n", False)
        return code, done.stderr

    return train


def test_training_and_its_workers_never_wait_for_the_disk_and_nothing_is_lost(train):
    code, _ = train("switch.write_text('stuck')", "switch.unlink()")
    run, found = read_run(RunFolder.open("run")), report()
    assert (found["verdict"], found["steps"]) == ("leak", 250)
    assert line_of("# keeps", code) in [row["kept_at"]["line"] for row in found["suspects"] if row["kept_at"]]
    assert {window.worker_of is None for window in run.windows} == {True, False}
    assert any(log.holders for log in run.processes if log.role == "worker")


def test_a_slow_disk_is_reported(train):
    until_told = "while b'slow_disk' not in b''.join(map(pathlib.Path.read_bytes, folder.path.glob('w*.jsonl'))): pass"
    train("switch.write_text('late')", f"{until_told}\n    switch.unlink()")
    assert note_codes() == ["slow_disk"]


def test_a_full_disk_that_is_emptied_loses_nothing(train):
    _, errors = train("switch.write_text('full')", f"{UNTIL_REFUSED}\n    switch.unlink()")
    assert "Writing to the run folder failed. (No space left on device)" in errors
    assert (report()["verdict"], report()["steps"], note_codes()) == ("leak", 250, ["writing_failed"])


def test_a_disk_that_stays_read_only_is_reported(train):
    _, errors = train("switch.write_text('read-only')", UNTIL_REFUSED)
    assert errors.count("Writing to the run folder failed. (Read-only file system)") == 1


def test_a_deleted_temporary_folder_is_reported(train):
    train("os.rename(folder.local, moved := f'{folder.local}-moved'); shutil.rmtree(moved)")
    assert (report()["verdict"], note_codes()) == ("leak", ["local_deleted"])


def test_a_deleted_run_folder_is_reported(train):
    _, errors = train("os.rename(folder.path, 'bin'); shutil.rmtree('bin')")
    assert errors.count("The run folder was deleted") == 1
    assert not Path("run").exists()
