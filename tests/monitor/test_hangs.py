import threading
from pathlib import Path

import pytest

from paddlemem.core.run.crash_files import CrashFiles, Heartbeat
from paddlemem.core.run.records import Frame, ProcessStarted, ThreadStack
from tests.support import report

FATAL = "malloc(): corrupted top size\n"


def leave_heartbeat(run, output, steps=7, waiting_in=None):
    """What a probe and its relay keep on disk."""
    files = ["/home/ada/train.py", *filter(None, [waiting_in])]
    main = ThreadStack("MainThread", threading.get_ident(), tuple(Frame("f", file, 1, None, False) for file in files))
    crash_files = CrashFiles(run.folder.scratch, run.process.pid)
    crash_files.save(Heartbeat(run.clock.now_s(), steps, False, (main,), (), False))
    crash_files.output.write_text(output)


@pytest.fixture
def run(monitored):
    run = monitored()
    run.folder.journal("probe").write(ProcessStarted(0, run.process.pid, "main", "3.11.0"))
    return run


def test_a_hang_after_a_fatal_message_is_told_after_five_seconds_and_while_it_lasts(run):
    leave_heartbeat(run, FATAL)
    run.clock.advance(5)
    assert not run.on_disk().hangs
    run.clock.advance(3)
    assert run.on_disk().hangs == {run.process.pid}
    assert "hangs instead of ending" in Path("run/report.html").read_text()
    run.clock.advance(10)
    assert "hangs instead of ending" in run.folder.live_view.read_text()

    run.process.kill()
    run.process.wait()
    run.end("signal", "SIGKILL")
    assert report()["ending"]["cause"] == "heap-corruption"


def test_a_hang_is_over_when_the_steps_go_on(run):
    leave_heartbeat(run, FATAL)
    run.clock.advance(8)
    leave_heartbeat(run, FATAL, steps=8)
    run.clock.advance(2)
    assert (run.on_disk().have_hung, run.on_disk().hangs) == ({run.process.pid}, set())


@pytest.mark.parametrize(
    ("output", "waiting_in"),
    [
        ("free(): invalid pointer\ncarrying on\n", None),
        ("  [SignalInfo: *** SIGABRT (@0x1) received by PID 1 (TID 0x7f) from PID 1 ***]\n", None),
        (FATAL, "/usr/lib/python3.11/subprocess.py"),
    ],
    ids=["more output followed", "it names another pid", "waiting for a child"],
)
def test_a_pause_after_another_process_crashed_is_no_hang(run, output, waiting_in):
    leave_heartbeat(run, output, waiting_in=waiting_in)
    run.clock.advance(9)
    assert not run.on_disk().have_hung
