"""Each program behaves as it does under plain Python, with every probe forced on."""

import shutil
import sys
from pathlib import Path

import pytest

from paddlemem.core.run.folder import RunFolder
from paddlemem.core.run.reader import read_run
from tests.probe.helpers import CHECKOUT
from tests.support import PADDLEMEM, execute, wait_until

PROGRAMS = Path(__file__).with_name("programs")
# The same text runs with and without paddlemem, so that tracebacks can be compared.
IN_A_BLOCK = """
import contextlib, os, runpy, sys
if sys.argv[1:]: import paddlemem
with paddlemem.profile(sys.argv[1], view="none") if sys.argv[1:] else contextlib.nullcontext():
    runpy.run_path(os.path.abspath("program.py"), run_name="__main__")
"""
# They may say that another tool was in the way.
HARMLESS_NOTES = {"other_tracer", "other_profiler"}


def behaviour(name, *command):
    folder = Path("folder")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    shutil.copy(PROGRAMS / f"{name}.py", folder / "program.py")
    done = execute(*command, cwd=folder, timeout=120)
    files = {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}
    return {"status": done.returncode, "stdout": done.stdout, "stderr": done.stderr, "files": files}


@pytest.mark.parametrize("how", ["command", "block"])
@pytest.mark.parametrize("name", sorted(path.stem for path in PROGRAMS.glob("*.py")))
def test_a_program_cannot_tell(name, how, monkeypatch, tmp_path):
    (tmp_path / "path").mkdir()
    (tmp_path / "path/tests").symlink_to(Path(CHECKOUT, "tests"))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "path"))
    run = tmp_path / "run"
    if how == "command":
        plain = behaviour(name, sys.executable, "program.py")
        profiled = behaviour(name, *PADDLEMEM, "run", "--view", "none", "-o", run, "program.py")
    else:
        plain = behaviour(name, sys.executable, "-c", IN_A_BLOCK)
        profiled = behaviour(name, sys.executable, "-c", IN_A_BLOCK, run)
    assert plain["stdout"]
    assert profiled == plain

    wait_until(lambda: not (run / "scratch").exists())
    recorded = read_run(RunFolder.open(run))
    assert {note.reason for note in recorded.notes} <= HARMLESS_NOTES, recorded.notes
    assert recorded.windows
    assert any(holder.path == "kept" for log in recorded.processes for holder in log.holders.values())
