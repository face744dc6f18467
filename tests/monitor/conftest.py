import contextlib
import os
import subprocess
import sys
import threading

import pytest

from paddlemem.core.run.reader import RunReader
from paddlemem.core.run.records import Ending
from paddlemem.monitor.loop import Monitor
from tests.manual_clock import folder_with_manual_clock
from tests.support import started, wait_until, write_script

_PROGRAM = """\
import os, sys
for line in sys.stdin:
    exec(line)
    print(flush=True)
"""
# The main loop, the sampler and the reducer of captures.
_MONITOR_THREADS = 3


class Monitored:
    """A real process that runs the lines it is given, under a monitor in this process that has a manual clock."""

    def __init__(self, process, is_watch, settings):
        self.process = process
        self.folder = folder_with_manual_clock(watched_pid=process.pid if is_watch else None, **settings)
        self.clock = self.folder.clock
        self.execute("pass")
        monitor = Monitor(self.folder, os.getpid(), process.pid)
        monitor.start()
        self._thread = threading.Thread(target=monitor.run, daemon=True)
        self._thread.start()
        wait_until(lambda: self.clock.sleeping_threads >= _MONITOR_THREADS)

    def send(self, line):
        print(line, file=self.process.stdin, flush=True)

    def execute(self, line):
        self.send(line)
        assert self.process.stdout.readline() == "\n"

    def on_disk(self):
        return RunReader(self.folder).read()

    def end(self, how, detail=""):
        """As the run's owner does."""
        if self._thread.is_alive():
            self.folder.journal("owner").write(Ending(self.clock.now_s(), how, detail))
        while self._thread.is_alive():
            self.clock.advance(1)


@pytest.fixture
def monitored():
    """Takes fields of the manifest."""
    with contextlib.ExitStack() as stack:

        def monitored(is_watch=False, **settings):
            process = stack.enter_context(started(sys.executable, write_script(_PROGRAM), stdin=subprocess.PIPE))
            run = Monitored(process, is_watch, settings)
            stack.callback(run.end, "finished")
            return run

        yield monitored
