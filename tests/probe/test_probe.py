"""The probe's schedule, in this process and by a manual clock. Steps are reported as Paddle's hooks would."""

import itertools
import os
import shutil

import pytest

from paddlemem.core.budget import EARLY_S
from paddlemem.core.run.crash_files import CrashFiles
from paddlemem.core.run.reader import RunReader
from paddlemem.probe.probe import Probe
from tests.manual_clock import folder_with_manual_clock
from tests.support import MIB, wait_until


class Training:
    def __init__(self):
        self.folder = folder_with_manual_clock()
        self.clock, self.probe = self.folder.clock, Probe(self.folder, "main")

    def run(self, seconds, step_s=0.1):
        for _ in range(round(seconds / step_s)):
            started_s = self.clock.now_s()
            self.clock.advance(step_s)
            self.probe.state.activity.updated(self, started_s)

    def on_disk(self):
        return RunReader(self.folder).read().processes[0]


@pytest.fixture
def training():
    training = Training()
    training.probe.start()
    wait_until(lambda: training.clock.sleeping_threads)
    yield training
    training.probe.stop()


@pytest.mark.parametrize("age_s", [2, 2 * EARLY_S])
def test_a_step_is_on_disk_a_second_later(training, age_s):
    training.run(age_s)
    for _ in range(10):
        training.run(0.3)
        steps = training.probe.state.activity.steps
        training.clock.advance(1)
        assert CrashFiles(training.folder.scratch, os.getpid()).heartbeat().steps == steps
        assert training.on_disk().readings[-1].at_s > training.clock.now_s() - 2


def test_steps_are_measured_less_often_after_the_first_45_seconds(training, monkeypatch):
    recorder, times_s = training.probe.state.recorder, []
    measure = recorder.step_measured
    monkeypatch.setattr(recorder, "step_measured", lambda at_s, *rest: times_s.append(at_s) or measure(at_s, *rest))
    swing = itertools.cycle((0, 2 * MIB))  # level memory is measured seldom from the start
    monkeypatch.setattr(training.probe.state, "level_bytes", lambda _: next(swing))
    monkeypatch.setattr(training.probe.state, "take_snapshot_if_due", lambda *_: True)
    training.run(60, step_s=1 / 64)
    early, steady = (sum(start_s <= at_s < start_s + 10 for at_s in times_s) for start_s in (EARLY_S - 11, EARLY_S + 2))
    assert (early > 70, steady) == (True, 40)


def test_a_late_cell_is_measured_like_a_new_run_and_the_wait_for_it_is_no_busy_time(training):
    state = training.probe.state
    training.run(60)
    training.probe.set_idle(True)
    training.clock.advance(100)
    training.probe.set_idle(False)
    training.run(5)
    assert (state.age().steps, state.age().busy_s) == (50, pytest.approx(5, abs=0.8))
    assert state.progress().busy_s == pytest.approx(65, abs=1.5)


def test_paddlemems_own_pauses_are_its_cost_and_no_busy_time(training):
    training.run(2)
    with training.probe.state.stopwatch.pause():
        training.clock.advance(3)
    training.run(2)
    training.probe.stop()
    log = training.on_disk()
    assert (log.cost.pauses_s, log.readings[-1].busy_s) == (pytest.approx(3), pytest.approx(4, abs=0.1))


def test_readings_go_on_when_steps_stop(training):
    training.run(2)
    training.clock.advance(10)
    late = [reading for reading in training.on_disk().readings if reading.at_s > 11]
    assert {(reading.at_step, reading.steps) for reading in late} == {(False, 20)}


def test_the_probe_stops_itself_when_its_run_is_over(training):
    training.run(1)
    assert Probe.active is training.probe
    shutil.rmtree(training.folder.scratch)
    training.clock.advance(1)
    assert (Probe.active, training.clock.sleeping_threads) == (None, 0)
