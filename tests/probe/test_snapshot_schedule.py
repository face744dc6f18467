from paddlemem.probe.allocations.schedule import Progress
from paddlemem.probe.snapshot_schedule import SharedBatches, SnapshotSchedule
from tests.support import MIB


def snapshot_times(level, seconds):
    schedule, found = SnapshotSchedule(), []
    for step in range(2, seconds * 2):
        now = Progress(step / 2, step)
        if schedule.grant(now, level(now.busy_s), 0.05 * len(found), is_after_span=False):
            schedule.taken(now.busy_s)
            found.append(now.busy_s)
    return found


def test_a_cyclic_level_gets_few_snapshots_and_a_late_leak_gets_three_soon():
    def cyclic(at_s):
        return MIB * (100 + int(at_s * 14) % 20)

    assert len([at_s for at_s in snapshot_times(cyclic, 600) if at_s > 60]) < 10
    leaking = snapshot_times(lambda at_s: cyclic(at_s) + int(MIB * max(at_s - 600, 0)), 640)
    assert len([at_s for at_s in leaking if at_s > 600]) >= 3


def test_a_day_of_leaking_gets_only_some_hundred_snapshots():
    assert len(snapshot_times(lambda at_s: int(MIB * at_s), 86_400)) < 500


def test_a_fast_late_leak_gets_its_snapshots_before_it_can_end_the_run():
    times_s = snapshot_times(lambda at_s: int(MIB * (300 + 100 * max(at_s - 600, 0))), 603)
    assert len([at_s for at_s in times_s if at_s > 600]) >= 4


def test_a_release_hides_no_later_leak_and_a_slow_cycle_is_no_release():
    after = snapshot_times(lambda at_s: int(MIB * (900 if at_s < 600 else 400 + max(at_s - 605, 0))), 665)
    assert len([at_s for at_s in after if at_s > 605]) >= 3
    assert len([at_s for at_s in snapshot_times(lambda at_s: int(MIB * (400 + at_s % 60)), 3600) if at_s > 600]) < 100


def test_batches_in_shared_memory_are_expected_to_pile_up_only_while_they_do():
    shared = SharedBatches()
    for steps, size, expected in ((2, 100, 100), (4, 300, 1500), (6, 500, 1900), (8, 500, 500), (10, 600, 600)):
        shared.add(steps, size)
        assert shared.expected_bytes(20) == expected
