import os
from pathlib import Path

import pytest

from paddlemem.core.run.crash_files import read_back
from paddlemem.core.run.limits import Limits
from paddlemem.monitor.loop import Monitor
from paddlemem.monitor.views import Views
from tests.support import MIB, report

# The worker keeps as many MiB as it is sent bytes, and answers in its parent's place.
START_WORKER = (
    "orders, to_worker = os.pipe(); kept = []; "
    "os.fork() or [(kept.append(b'x' * 2**20), print(flush=True)) for _ in iter(lambda: os.read(orders, 1), b'')]"
)


def test_the_growth_of_a_watched_worker_is_forecast(monitored):
    run = monitored(is_watch=True, limit_bytes=1024 * MIB)
    run.execute(START_WORKER)
    for _ in range(100):
        run.send("os.write(to_worker, b'x')")
        assert [run.process.stdout.readline() for _ in range(2)] == ["\n", "\n"]
        run.clock.advance(0.25)
    live = report()
    assert (live["verdict"], live["suspects"][0]["process"]) == ("growing", "worker")
    assert live["growth"]["bytes_per_s"] == pytest.approx(4 * MIB, rel=0.1)
    assert live["forecast"]["earliest_s"] < (1024 * MIB - live["peak_bytes"]) / (4 * MIB) < live["forecast"]["latest_s"]


@pytest.mark.parametrize(("cost_s", "early_s", "steady_s"), [(0.001, 0.8, 0.8), (0.02, 0.8, 5), (0.3, 6, 10)])
def test_a_costly_view_is_updated_less_often_as_the_verdict_gets_older(
    monitored, monkeypatch, cost_s, early_s, steady_s
):
    times_s = []

    def write_view(monitor, _run):
        times_s.append(monitor._folder.now_s())

    monkeypatch.setattr(Monitor, "_write_view", write_view)
    monkeypatch.setattr("time.thread_time", lambda: cost_s * len(times_s))
    monitored().clock.advance(130)
    assert (times_s[2] - times_s[1], times_s[-1] - times_s[-2]) == pytest.approx((early_s, steady_s), abs=0.26)


def test_a_view_that_fails_is_noted_and_tried_again_ten_seconds_later(monitored, monkeypatch):
    monkeypatch.setattr(Views, "write_view", lambda *_: 1 / 0)
    run = monitored()
    run.clock.advance(15)
    notes = run.on_disk().notes
    assert [(note.reason, round(note.at_s)) for note in notes] == [("update_failed", 0), ("update_failed", 10)]


def test_probes_are_told_their_ceiling_and_when_memory_is_short(monitored):
    run = monitored(guard=True, limit_bytes=160 * MIB)
    ceilings = read_back(run.folder.limits, Limits).ceilings_bytes
    assert ceilings == {str(run.process.pid): pytest.approx(160 * MIB, abs=10 * MIB)}
    for line, is_short in [("pass", False), ("block = b'x' * 80 * 2**20", True), ("del block", False)]:
        run.execute(line)
        run.clock.advance(2)
        assert run.folder.is_short_of_memory == is_short


def test_the_end_leaves_a_report_the_exit_status_and_no_scratch_folder(monitored):
    run = monitored()
    run.send("os._exit(3)")
    os.waitid(os.P_PID, run.process.pid, os.WEXITED | os.WNOWAIT)
    run.clock.advance(2)
    run.end("exit", "3")
    assert [(end.pid, end.code) for end in run.on_disk().ends] == [(run.process.pid, 3)]
    assert (Path("run/report.html").exists(), run.folder.scratch.exists()) == (True, False)
