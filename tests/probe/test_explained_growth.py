"""Heap snapshots and windows thin out only while known holders account for the growth."""

import textwrap

import pytest

from paddlemem.core.run.records import HolderSize
from paddlemem.probe.allocations.schedule import Progress, Schedule
from paddlemem.probe.explained_growth import ExplainedGrowth
from paddlemem.probe.snapshot_schedule import SnapshotSchedule
from tests.support import MIB, SMALL_MODEL, line_of, paced


def at(second):
    return Progress(second, round(100 * second))


def judged(level_mib, held_mib, known=(1,), seconds=10):
    growth = ExplainedGrowth()
    for second in range(1, seconds + 1):
        size = HolderSize(second, 1, second, {"host": held_mib(second) * MIB}, 0, 0)
        growth.add(second, at(second), level_mib(second) * MIB, [size])
    growth.judge(known)
    return growth


def ramp(second):
    return 10 * second


def test_a_holder_that_rises_as_the_process_does_explains_it_since_it_was_first_seen():
    assert judged(ramp, ramp).since_s(13, at(13), 130 * MIB) == 1


@pytest.mark.parametrize("level_mib", [100, 139, 20], ids=["it stops", "a smaller leak begins", "it is freed"])
def test_it_ends_when_memory_strays_from_the_holders_rate(level_mib):
    assert judged(ramp, ramp).since_s(13, at(13), level_mib * MIB) is None


def test_a_holder_that_speeds_up_explains_the_growth_only_since_then():
    growth = judged(ramp, ramp)
    for second in range(11, 20):
        level_bytes = (100 + 100 * (second - 10)) * MIB
        growth.since_s(second, at(second), level_bytes)
        growth.add(second, at(second), level_bytes, [HolderSize(second, 1, second, {"host": level_bytes}, 0, 0)])
        growth.judge([1])
    assert 11 <= growth.since_s(20, at(20), 1100 * MIB) <= 15


def test_a_leak_by_the_steps_stays_explained_when_they_speed_up():
    assert judged(ramp, ramp).since_s(13, Progress(13, 1600), 160 * MIB) == 1


@pytest.mark.parametrize(
    ("growth", "level_mib"),
    [
        pytest.param(judged(lambda second: 12 * second, ramp), 120, id="a sixth is elsewhere"),
        pytest.param(judged(ramp, ramp, known=()), 100, id="its line is unknown"),
        pytest.param(judged(lambda second: second / 4, lambda second: second / 4), 2.5, id="too small to tell"),
        pytest.param(judged(lambda second: second, lambda second: second / 2), 10, id="half of a small one"),
        pytest.param(judged(ramp, lambda second: ramp(second) * (second != 8)), 100, id="it was emptied"),
        pytest.param(judged(lambda second: 99 * (second > 9), lambda second: 99 * (second > 9)), 99, id="one jump"),
    ],
)
def test_other_growth_is_not_explained(growth, level_mib):
    assert growth.since_s(10, at(10), level_mib * MIB) is None


def test_explained_growth_gets_far_fewer_heap_snapshots_but_one_after_each_evaluation():
    def count(is_explained, span_every=10**6):
        schedule, granted = SnapshotSchedule(), 0
        for tick in range(20, 300):
            if schedule.grant(at(tick / 10), 2 * tick * MIB, 0.0, tick % span_every == 0, is_explained):
                schedule.taken(tick / 10)
                granted += 1
        return granted

    assert 5 < count(is_explained=True) < count(is_explained=False) / 2
    assert count(is_explained=True, span_every=10) >= 28


def grow_until(schedule, end_s, are_lines_known=False):
    for tenth in range(20, 10 * end_s):
        schedule.add_level(tenth / 10, (100 + tenth) * MIB)
    schedule.refit(end_s, lambda: are_lines_known)


def with_open_window(since_s, rise_mib):
    schedule = Schedule()
    schedule.window_opened(at(1))
    for second, size_mib in ((1.1, 100), (1.4, 100 + rise_mib)):
        schedule.add_level(second, size_mib * MIB, heap_bytes=size_mib * MIB)
    schedule.explained_since_s = since_s
    return schedule


@pytest.mark.parametrize(
    ("since_s", "rise_mib", "has_seen"), [(0.5, 5, True), (None, 5, False), (3.0, 5, False), (0.5, 1, False)]
)
def test_a_window_that_has_seen_the_holders_grow_closes_early_and_will_do_for_a_while(since_s, rise_mib, has_seen):
    schedule = with_open_window(since_s, rise_mib)
    assert schedule.is_window_full(at(1.5), needs_steps=True) == has_seen
    schedule.window_closed(at(2))
    grow_until(schedule, 9)
    assert schedule.wants_window_at_step(at(9)) != has_seen
    assert schedule.wants_window_at_step(at(11))


@pytest.mark.parametrize("are_lines_known", [True, False])
def test_no_window_follows_while_the_lines_of_all_the_growth_are_known(are_lines_known):
    schedule = with_open_window(None, rise_mib=5)
    schedule.window_closed(at(2))
    grow_until(schedule, 30, are_lines_known)
    assert schedule.wants_window_at_step(at(30)) != are_lines_known


def test_a_second_list_that_starts_late_beside_a_known_one_is_named(paddle_process):
    found = paddle_process.profile(
        SMALL_MODEL
        + textwrap.dedent("""
        import time
        first, second = [], []
        for step in range(600):
            train_step()
            time.sleep(0.005)
            first.append(np.ones(400_000, "u1"))
            if step >= 400:
                second.append(np.ones(160_000, "u1"))
    """)
    )
    assert [suspect["holder"] for suspect in found["suspects"]] == ["first", "second"]


def test_a_leak_with_no_holder_that_starts_beside_a_known_one_gets_its_line(paddle_process):
    code = SMALL_MODEL + textwrap.dedent("""
        import ctypes, time
        from paddlemem.core.run.folder import RunFolder
        folder, first = RunFolder.open("run"), []

        def step():
            train_step()
            time.sleep(0.01)
            first.append(np.ones(100_000, "u1"))

        while not folder.are_lines_known:
            assert len(first) < 3000
            step()
        for _ in range(600):
            step()
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(b"x" * (200_000 + len(first))))
    """)
    lines = {suspect["holder"]: suspect["allocated_at"] for suspect in paddle_process.profile(code)["suspects"]}
    assert lines["first"]["line"] == line_of("first.append", code)
    assert lines[None]["line"] == line_of("Py_IncRef", code)


def test_a_known_holder_is_traced_again_when_another_line_feeds_it_faster(paddle_process):
    code = SMALL_MODEL + textwrap.dedent("""
        import time
        from paddlemem.core.run.folder import RunFolder
        def small(): return np.ones(40_000, "u1")
        def large(): return np.ones(200_000, "u1")
        folder, kept = RunFolder.open("run"), []

        def run_until(is_over, is_fast):
            while not is_over():
                assert len(kept) < 4000
                train_step()
                time.sleep(0.01)
                item = large() if is_fast else small()
                kept.append(item)

        run_until(lambda: folder.are_lines_known, False)
        run_until(lambda: not folder.are_lines_known, True)
        least = len(kept) + 400
        run_until(lambda: folder.are_lines_known and len(kept) > least, True)
    """)
    assert paddle_process.profile(code)["suspects"][0]["allocated_at"]["line"] == line_of("def large", code)


def test_the_monitor_tells_the_probe_once_it_has_the_allocating_line(paddle_process):
    code = paced("""
        from paddlemem.core.run.folder import RunFolder
        folder, kept = RunFolder.open("run"), []
        assert not folder.are_lines_known
        while not folder.are_lines_known:
            assert len(kept) < 3000
            paced_step()
            kept.append(np.ones(200_000, "u1"))
    """)
    assert paddle_process.profile(code)["suspects"][0]["allocated_at"]["line"] == line_of("kept.append", code)
