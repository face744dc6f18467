import itertools

import pytest

from paddlemem.system.pss_schedule import PssSchedule
from tests.support import MIB

COST_S = 0.02


def gaps_s(copied_mib, seconds, workers_from_s=0.0, change_at_s=None):
    """By the time of each reading, how long it came after the one before."""
    schedule, times_s = PssSchedule(0.0), []
    for now_s in (tick / 100 for tick in range(100 * seconds)):
        if schedule.is_due(now_s, now_s >= workers_from_s, now_s == change_at_s):
            schedule.read(now_s, COST_S, {1: (0, round(copied_mib(now_s) * MIB))})
            times_s.append(now_s)
    return {later: later - earlier for earlier, later in itertools.pairwise(times_s)}


def test_workers_that_copy_pages_are_read_closely_from_when_they_came():
    gaps = gaps_s(lambda now_s: 100 * now_s, 20, workers_from_s=8)
    assert min(gap for at_s, gap in gaps.items() if at_s < 8) == pytest.approx(1, abs=0.02)
    assert all(0.09 < gap <= max((at_s - 8) / 12, 0.1) + 0.02 for at_s, gap in gaps.items() if at_s > 8.05)


def test_readings_that_tell_nothing_new_thin_out():
    assert len(gaps_s(lambda _: 0, 20)) < len(gaps_s(lambda now_s: 100 * now_s, 20)) / 4


def test_slow_copying_adds_up_to_a_change():
    assert max(gaps_s(lambda now_s: 2 * now_s, 20).values()) < 3 < max(gaps_s(lambda _: 0, 20).values())


def test_a_new_worker_ends_the_wait():
    assert 16 in gaps_s(lambda _: 0, 20, change_at_s=16).keys() - gaps_s(lambda _: 0, 20).keys()


@pytest.mark.parametrize("mib_per_s", [0, 100])
def test_a_long_run_keeps_the_steady_share(mib_per_s):
    assert list(gaps_s(lambda now_s: mib_per_s * now_s, 200).values())[-1] == pytest.approx(COST_S / 0.003, abs=0.02)
