from paddlemem.probe.measuring_schedule import MeasuringSchedule
from tests.support import MIB


def measured_at(level_mib, is_explained=False):
    schedule, times_s = MeasuringSchedule(), [0.25]
    while (at_s := times_s[-1]) < 10:
        times_s.append(at_s + schedule.gap_s(at_s, round(level_mib(at_s) * MIB), is_explained))
    return times_s


def test_level_or_explained_memory_is_measured_far_less_often_than_a_cycle_or_new_growth():
    dense = min(len(measured_at(lambda at_s: 100 + 20 * at_s)), len(measured_at(lambda at_s: 100 + at_s * 40 % 8)))
    assert len(measured_at(lambda _: 100)) < dense / 4
    assert len(measured_at(lambda at_s: 100 + 20 * at_s, is_explained=True)) < dense / 4


def test_growth_after_a_level_time_is_measured_as_densely_as_any():
    def late_count(start_s):
        return sum(at_s > 8.3 for at_s in measured_at(lambda at_s: 100 + 20 * max(at_s - start_s, 0)))

    assert abs(late_count(8) - late_count(0)) <= 1
