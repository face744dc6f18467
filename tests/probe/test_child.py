import subprocess
import sys
from pathlib import Path

import paddlemem
from paddlemem.core.run.folder import RunFolder
from paddlemem.core.run.reader import read_run
from tests.support import PADDLEMEM, report, started, succeed, wait_until, write_script


def test_a_program_without_a_probe_gets_a_timeline_and_a_note():
    script = write_script("block = b'x' * 2**25\ninput()")
    command = ("bash", "-c", f"'{sys.executable}' -I {script}; true")
    with started(*PADDLEMEM, "run", "-o", "run", "--", *command, stdin=subprocess.PIPE) as launcher:
        wait_until(lambda: Path("run/summary.json").exists() and report()["notes"])
        launcher.communicate("\n")
    assert launcher.returncode == 0
    assert "has only a timeline" in report()["notes"][0]
    assert "RAM: child process" in str(paddlemem.load("run"))


def test_native_clean_up_at_exit_is_not_busy_time():
    """Paddle frees its compiled programs then, which would read as memory that the program gives back."""
    script = write_script("import atexit, time\natexit.register(time.sleep, 1)\ntime.sleep(0.3)")
    succeed(*PADDLEMEM, "run", "-o", "run", script)
    (log,) = read_run(RunFolder.open("run")).processes
    assert 0 < log.readings[-1].busy_s < log.readings[-1].at_s - log.readings[0].at_s - 0.9
