"""Runs scripts for the probe's tests."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

from paddlemem.core.run.folder import RunFolder
from paddlemem.core.run.reader import read_run
from tests.support import PADDLEMEM, execute, report, started, write_script

CHECKOUT = str(Path(__file__).parents[2])

# For a script. The probe writes its journal just before each heartbeat.
WAIT_FOR_HEARTBEAT = """
def wait_for_heartbeat():
    import os, time
    from paddlemem.core.run.crash_files import CrashFiles
    from paddlemem.probe.probe import Probe
    folder = Probe.active.state.folder
    for _ in range(2):
        since_s = folder.now_s()
        while not ((beat := CrashFiles(folder.scratch, os.getpid()).heartbeat()) and beat.at_s > since_s):
            time.sleep(0.02)
"""

_SERVER = """
def serve():
    import json, os, sys
    import numpy, paddle
    for line in sys.stdin:
        if not (pid := os.fork()):
            break
        print(pid, flush=True)
        print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)
    else:
        return
    script, options, checkout = json.loads(line)
    os.setsid()
    os.chdir(os.path.dirname(script))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for descriptor, name in ((1, ".stdout"), (2, ".stderr")):
        os.dup2(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), descriptor)
    sys.path += [os.path.abspath("site-packages"), checkout]
    import contextlib, paddlemem
    globals()["__file__"] = script
    with contextlib.nullcontext() if options is None else paddlemem.profile("run", view="none", **options):
        with open(script, encoding="utf-8") as file:
            exec(compile(file.read(), script, "exec"), globals())
serve()
"""


class PaddleProcess:
    """Imports Paddle once, which takes longer than most scripts, and runs each script in a fork of itself."""

    def __init__(self, server):
        self._server = server

    def run(self, code):
        """Returns the standard output."""
        return self._run(code, None)

    def profile(self, code, **options):
        """Returns the report of `paddlemem.profile(**options)`, with the standard output under "stdout"."""
        output = self._run(code, options)
        return {**report(), "stdout": output}

    def _run(self, code, options):
        print(json.dumps([os.path.abspath(write_script(code)), options, CHECKOUT]), file=self._server.stdin, flush=True)
        pid, status = int(self._server.stdout.readline()), None
        try:
            status = int(self._server.stdout.readline())
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(pid, signal.SIGKILL)
            if status is None:  # the test timed out, and the next must not read this status
                self._server.stdout.readline()
        assert status == 0, Path(".stderr").read_text()[-3000:]
        return Path(".stdout").read_text()


@contextlib.contextmanager
def paddle_process_in(folder):
    with started(sys.executable, "-c", _SERVER, stdin=subprocess.PIPE, stderr=None, cwd=folder) as server:
        yield PaddleProcess(server)


def with_heartbeat(code):
    """Also defines `wait_for_heartbeat()`, which returns once all that has happened so far is on disk."""
    return WAIT_FOR_HEARTBEAT + textwrap.dedent(code)


def note_codes():
    """Of the run in `run`. Each must have its sentence in the report, and the report no others."""
    codes = list(dict.fromkeys(note.reason for note in read_run(RunFolder.open("run")).notes))
    assert len(report()["notes"]) == len(codes), report()["notes"]
    return codes


def die(code, *flags, before=()):
    """Returns the `ending` of a `paddlemem run` that fails, with its output."""
    done = execute(*before, *PADDLEMEM, "run", "-o", "run", *flags, write_script(code))
    assert done.returncode
    assert Path("run/report.html").exists()
    return {**report()["ending"], "stderr": done.stderr, "stdout": done.stdout}
