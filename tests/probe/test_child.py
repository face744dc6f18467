import subprocess
import sys
from pathlib import Path

import paddlemem
from tests.support import PADDLEMEM, report, started, wait_until, write_script


def test_a_program_without_a_probe_gets_a_timeline_and_a_note():
    script = write_script("block = b'x' * 2**25\ninput()")
    command = ("bash", "-c", f"'{sys.executable}' -I {script}; true")
    with started(*PADDLEMEM, "run", "-o", "run", "--", *command, stdin=subprocess.PIPE) as launcher:
        wait_until(lambda: Path("run/summary.json").exists() and report()["notes"])
        launcher.communicate("\n")
    assert launcher.returncode == 0
    assert "has only a timeline" in report()["notes"][0]
    assert "RAM: child process" in str(paddlemem.load("run"))
