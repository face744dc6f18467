import pytest

from paddlemem.probe.allocations.schedule import Progress, Schedule, WorkerSchedule
from tests.support import MIB


def traced_seconds(level, seconds, heap=lambda _: None):
    """When windows open, and their total length, in a run of ten steps a second."""
    schedule, openings, traced_s, is_open = Schedule(), [], 0.0, False
    for step in range(1, seconds * 10):
        now = Progress(step / 10, step)
        schedule.add_level(now.busy_s, level(now.busy_s), heap(now.busy_s))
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


@pytest.mark.parametrize("swing_mib", [0, 10])
def test_a_healthy_run_is_traced_once(swing_mib):
    assert traced_seconds(lambda at_s: (100 + swing_mib * (at_s % 1 > 0.5)) * MIB, 1500) == (
        [0.3],
        pytest.approx(1, 0.2),
    )


def test_a_jump_early_in_a_run_gets_one_more_window():
    (_, second), _ = traced_seconds(lambda at_s: (100 + 10 * (at_s > 8)) * MIB, 100)
    assert 8 < second < 20


def test_growth_that_starts_late_is_traced_soon():
    (_, second, *_), _ = traced_seconds(lambda at_s: int(MIB * (100 + max(at_s - 600, 0))), 660)
    assert 600 < second < 630


def test_growth_of_the_heap_is_traced_even_where_the_level_falls():
    (_, second, *_), _ = traced_seconds(lambda s: int(MIB * (900 - s)), 100, lambda s: int(MIB * max(s, 60)))
    assert 60 < second < 80


def test_only_evaluations_that_follow_one_that_kept_memory_are_traced():
    def traced(kept_bytes):
        schedule, found = Schedule(), []
        for count in range(1, 11):
            schedule.step_ended(100 * MIB + count * kept_bytes)
            found += [count] * schedule.wants_window_for_span("evaluation")
            schedule.span_ended("evaluation")
        return found

    assert (traced(10 * MIB), traced(0)) == ([2, 3, 5, 9], [])


def test_a_worker_is_traced_each_time_that_its_growth_doubles():
    def traced(kept_bytes):
        schedule, found = WorkerSchedule(), []
        for batch in range(1, 40):
            schedule.grown_bytes, now = batch * kept_bytes, Progress(batch, batch)
            if schedule.wants_window_at_step(now):
                found.append(batch)
                schedule.window_opened(now)
                schedule.window_closed(now)
        return found

    assert (traced(MIB // 4), traced(0)) == ([8, 16, 32], [])


def test_a_window_is_short_while_the_heap_and_the_address_space_are_level():
    def is_full_early(heap_per_step=1000, mapped_per_step=0):
        schedule = Schedule()
        schedule.window_opened(Progress(0.1, 3))
        for step in range(4, 13):
            schedule.add_level(step / 30, 100 * MIB, 50 * MIB + step * heap_per_step, 90 * MIB + step * mapped_per_step)
        return schedule.is_window_full(Progress(0.4, 12), needs_steps=True)

    assert is_full_early()
    assert not is_full_early(heap_per_step=MIB // 4)
    assert not is_full_early(mapped_per_step=MIB)


def test_only_the_first_window_makes_way_for_a_search_and_only_once_it_has_seen_steps():
    schedule = Schedule()
    schedule.window_opened(Progress(0.1, 3))
    assert [schedule.may_end_early(now) for now in (Progress(0.2, 30), Progress(0.5, 5), Progress(0.5, 30))] == [
        False,
        False,
        True,
    ]
    schedule.window_closed(Progress(0.5, 30))
    schedule.window_opened(Progress(2, 100))
    assert not schedule.may_end_early(Progress(2.5, 130))


def test_what_each_evaluation_leaves_for_some_steps_is_not_traced():
    schedule, traced = Schedule(), 0
    for count in range(10):
        schedule.step_ended(100 * MIB)
        traced += schedule.wants_window_for_span("evaluation")
        schedule.span_ended("evaluation")
        schedule.step_ended((110 + 5 * (count % 3)) * MIB)
    assert traced == 0
