"""`--guard`: its rule on made-up levels, then on real Paddle."""

import os
import random
from pathlib import Path

import pytest

from paddlemem import MemoryLimitError
from paddlemem.core.run.crash_files import overwrite
from paddlemem.core.run.limits import Limits
from paddlemem.probe import oom_guard
from paddlemem.probe.counters import Resident
from tests.manual_clock import folder_with_manual_clock
from tests.probe.helpers import die
from tests.support import MIB, PADDLEMEM, paced, succeed, with_model, write_script

LIMIT_MIB = 1000


@pytest.fixture
def stopping_step(monkeypatch):
    monkeypatch.setattr(oom_guard, "peak_resident_bytes", lambda: 0)
    folder = folder_with_manual_clock(guard=True)

    def stopping_step(own_mib, others_mib=lambda _: 0, device_mib=lambda _: 0):
        """In 400 steps, ten a second, or None. Each argument maps a step to a level."""
        guard = oom_guard.OomGuard(folder)
        for step in range(1, 401):
            folder.clock.advance(0.1)
            ceilings = {str(os.getpid()): int((LIMIT_MIB - others_mib(step)) * MIB)}
            overwrite(folder.limits, Limits(LIMIT_MIB * MIB, ceilings, LIMIT_MIB * MIB))
            guard.read()
            try:
                guard.check(step, Resident(int(own_mib(step) * MIB)), int(device_mib(step) * MIB))
            except MemoryLimitError:
                return step
        return None

    return stopping_step


def test_a_leak_is_stopped_with_3_percent_of_the_ram_or_8_of_the_device_left(stopping_step):
    assert stopping_step(lambda step: 500 + 2 * step) == 234
    assert stopping_step(lambda _: 500, device_mib=lambda step: 500 + 2 * step) == 209


def test_a_level_run_within_the_reserve_is_left_alone(stopping_step):
    noise = random.Random(0)
    assert stopping_step(lambda _: 985 + noise.uniform(0, 0.05)) is None


def test_one_jump_passes_but_stepwise_growth_does_not(stopping_step):
    assert stopping_step(lambda step: 400 + 590 * (step >= 90)) is None
    assert stopping_step(lambda step: 700 + 60 * (step // 20)) == 60


def test_growth_of_other_processes_is_stopped_early_enough_for_the_monitors_lag(stopping_step):
    step = stopping_step(lambda _: 500, others_mib=lambda step: 2 * step)
    assert 20 <= 250 - step <= 40  # the limit is reached at step 250, and the lag is 15 steps


def test_workers_that_start_up_are_not_taken_for_growth(stopping_step):
    assert stopping_step(lambda _: 500, others_mib=lambda step: min(30 * step, 450)) is None


def test_real_steps_within_the_reserve_are_stopped_only_once_they_leak(paddle_process):
    """The script sets the ceiling, since the monitor's moves when other processes map Paddle's libraries."""
    code = with_model("""
        import os, paddlemem
        from paddlemem.core.run.crash_files import overwrite
        from paddlemem.core.run.limits import Limits
        from paddlemem.probe.counters import resident_bytes
        from paddlemem.probe.probe import Probe
        from tests.manual_clock import folder_with_manual_clock

        for _ in range(50): train_step()
        folder, kept, level_steps = folder_with_manual_clock(guard=True), [], 0
        probe = Probe(folder, "main"); probe.start()
        overwrite(folder.limits, Limits(2**32, {str(os.getpid()): resident_bytes() + 2**26}, None))
        probe.state.oom_guard.read()
        try:
            for level_steps in range(1, 201):
                train_step()
                if level_steps % 20 == 0: kept.append(b"x" * 2**17)  # a level run sets small new peaks too
            for _ in range(30):
                kept.append(b"x" * 2**21); train_step()
        except paddlemem.MemoryLimitError:
            print(level_steps, "stopped", len(kept) > 10)
        probe.stop()
    """)
    assert paddle_process.run(code) == "200 stopped True\n"


GUARDED = """
import paddlemem
kept = []
try:
    for step in range(400):
        paced_step()
        kept.append(np.ones(2**18))
except paddlemem.MemoryLimitError:
    paddle.save(model.state_dict(), "saved.pdparams")
    print(open("/proc/self/statm").read())
    raise
"""


def test_the_guard_stops_a_leak_just_before_the_limit():
    ending = die(paced(GUARDED), "--guard", "--limit", "700M")
    assert (ending["cause"], ending["facts"]["exception"]) == ("host-oom", "MemoryLimitError")
    # PSS lies between these two, wherever other processes that share Paddle's libraries put it.
    resident, mapped = (int(pages) * 4096 for pages in ending["stdout"].split()[1:3])
    assert (resident > 580 * MIB, resident - mapped < 700 * MIB) == (True, True)
    assert ("The leak: kept" in ending["summary"], Path("saved.pdparams").exists()) == (True, True)


def test_without_the_guard_there_is_only_a_warning():
    done = succeed(*PADDLEMEM, "run", "--limit", "700M", write_script(paced(GUARDED)))
    assert "The limit is near" in done.stderr
