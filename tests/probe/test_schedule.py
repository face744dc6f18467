import itertools

from paddlemem.probe.census_schedule import CensusSchedule
from paddlemem.probe.schedule import Progress, Schedule, WorkerSchedule
from tests.support import MIB


def traced_seconds(level, seconds):
    """When windows open, and their total length, in a run of ten steps a second."""
    schedule, openings, traced_s, is_open = Schedule(), [], 0.0, False
    for step in range(1, seconds * 10):
        now = Progress(step / 10, step)
        schedule.add_level(now.busy_s, level(now.busy_s))
        schedule.refit(now.busy_s)
        traced_s += is_open / 10
        if is_open and schedule.is_window_full(now, needs_steps=True):
            schedule.window_closed(now)
            is_open = False
        elif not is_open and schedule.wants_window_at_step(now):
            schedule.window_opened(now)
            openings.append(now.busy_s)
            is_open = True
    return openings, traced_s


def test_a_healthy_run_is_traced_at_doubling_intervals_and_seldom_after_its_first_minute():
    openings, traced_s = traced_seconds(lambda _: 100 * MIB, 1500)
    assert openings[0] == 0.3
    assert all(after >= 2 * before for before, after in itertools.pairwise(openings))
    assert [at_s < 60 for at_s in openings if at_s < 1000] == [True] * (len(openings) - 1)
    assert traced_s < 8


def test_growth_that_starts_late_is_traced_before_the_next_routine_window():
    healthy, _ = traced_seconds(lambda _: 100 * MIB, 660)
    leaking, _ = traced_seconds(lambda at_s: int(MIB * (100 + max(at_s - 600, 0))), 660)
    assert healthy[-1] < 600 < leaking[-1]


def test_only_evaluations_that_follow_one_that_kept_memory_are_traced():
    def traced(kept_bytes):
        schedule, found = Schedule(), []
        for count in range(1, 11):
            schedule.step_ended(100 * MIB + count * kept_bytes)
            found += [count] * schedule.wants_window_for_span("evaluation")
            schedule.span_ended("evaluation")
        return found

    assert (traced(10 * MIB), traced(0)) == ([2, 3, 5, 9], [])


def test_only_a_worker_that_grows_is_traced():
    def traced(kept_bytes):
        schedule, found = WorkerSchedule(), []
        for batch in range(1, 40):
            schedule.add_batch(batch, 100 * MIB + batch * kept_bytes)
            found += [batch] * schedule.wants_window_at_step(Progress(batch, batch))
        return found

    assert (traced(MIB // 4), traced(0)) == ([16, 32], [])


def census_times(level, seconds):
    schedule, found = CensusSchedule(), []
    for step in range(2, seconds * 2):
        now = Progress(step / 2, step)
        if schedule.grant(now, level(now.busy_s), 0.05 * len(found), is_after_span=False):
            schedule.taken(now.busy_s)
            found.append(now.busy_s)
    return found


def test_a_level_that_swings_gets_few_censuses_and_a_late_leak_gets_three_soon():
    def swinging(at_s):
        return MIB * (100 + int(at_s * 14) % 20)

    assert len([at_s for at_s in census_times(swinging, 600) if at_s > 60]) < 10
    leaking = census_times(lambda at_s: swinging(at_s) + int(MIB * max(at_s - 600, 0)), 640)
    assert len([at_s for at_s in leaking if at_s > 600]) >= 3


def test_a_day_of_leaking_gets_only_some_hundred_censuses():
    assert len(census_times(lambda at_s: int(MIB * at_s), 86_400)) < 500


def test_a_fast_late_leak_gets_its_censuses_before_it_can_end_the_run():
    times_s = census_times(lambda at_s: int(MIB * (300 + 100 * max(at_s - 600, 0))), 603)
    assert len([at_s for at_s in times_s if at_s > 600]) >= 4


def test_a_release_hides_no_later_leak_and_a_slow_sawtooth_is_no_release():
    after = census_times(lambda at_s: int(MIB * (900 if at_s < 600 else 400 + max(at_s - 605, 0))), 665)
    assert len([at_s for at_s in after if at_s > 605]) >= 3
    assert len([at_s for at_s in census_times(lambda at_s: int(MIB * (400 + at_s % 60)), 3600) if at_s > 600]) < 100
