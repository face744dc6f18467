import dataclasses

import pytest

from paddlemem.analysis.analyse import analyse
from paddlemem.analysis.timeline import thin
from tests.analysis.made_up import PID, leaking_run, made_up_run, made_up_window
from tests.support import MIB


def rates(run):
    findings = analyse(run)
    parts = {s.allocated_at.line: s.amount for s in findings.suspects} | {r.kind: r.amount for r in findings.remainders}
    assert sum(part.grown_bytes for part in parts.values()) == pytest.approx(findings.rise.amount.grown_bytes, abs=4)
    return {key: round(part.bytes_per_step / MIB, 1) for key, part in parts.items() if part.grown_bytes > MIB}


def test_lines_overhead_and_remainder_add_up_to_the_growth():
    run = made_up_run(lambda step: 10 * MIB * step, heap=lambda step: 6 * MIB * step)
    run.windows.append(made_up_window(40, 100, {5: 2 * MIB, 9: 3 * MIB}))
    assert list(rates(run).items()) == [(9, 3.0), (5, 2.0), ("overhead", 4.0), ("unexplained", 1.0)]


def test_the_line_of_one_jump_is_not_blamed_for_the_rate_beside_it():
    run = made_up_run(lambda step: MIB * step + 700 * MIB * (step > 62))
    window = made_up_window(40, 100, {5: 0, 9: MIB})
    jump = dataclasses.replace(window.stacks[0], surviving_bytes=(0, 0, 0, 0, 700 * MIB, *[0] * 7))
    run.windows.append(dataclasses.replace(window, stacks=(jump, window.stacks[1])))
    assert rates(run) == {9: 1.0, "jump": 0.0}


@pytest.mark.parametrize(("native_bytes", "lines"), [(MIB, [None, 9]), (3 * MIB, [9])])
def test_threads_with_no_frames_are_named_only_if_they_fit_the_growth(native_bytes, lines):
    run = made_up_run(lambda step: 2 * MIB * step)
    window = made_up_window(40, 100, {5: native_bytes, 9: MIB * 3 // 4})
    native = dataclasses.replace(window.stacks[0], frames=())
    run.windows.append(dataclasses.replace(window, stacks=(native, window.stacks[1])))
    assert [suspect.allocated_at and suspect.allocated_at.line for suspect in analyse(run).suspects] == lines


def test_a_ring_buffer_with_more_survivors_than_growth_is_not_blamed():
    run = made_up_run(lambda step: MIB * step)
    run.windows.append(made_up_window(40, 100, {5: 30 * MIB, 9: MIB}))
    assert rates(run) == {9: 1.0}


def test_one_traced_worker_stands_for_all():
    run = made_up_run(lambda _: 0, workers=lambda step: 2 * MIB * step)
    run.windows.append(dataclasses.replace(made_up_window(40, 100, {9: MIB}), pid=PID + 1, worker_of=PID))
    assert rates(run) == {9: 2.0}


@pytest.mark.parametrize(("heap_rate", "expected"), [(MIB, "unexplained"), (0, 9)])
def test_mapped_memory_is_blamed_only_when_the_heap_is_level(heap_rate, expected):
    run = made_up_run(lambda step: MIB * step, heap=lambda step: heap_rate * step)
    window = made_up_window(40, 100, {9: MIB})
    run.windows.append(dataclasses.replace(window, stacks=(dataclasses.replace(window.stacks[0], is_mapped=True),)))
    assert rates(run) == {expected: 1.0}


def test_survivors_are_no_suspects_when_memory_is_level():
    run = made_up_run(lambda _: 0)
    run.windows.append(made_up_window(40, 100, {5: 30 * MIB}))
    assert analyse(run).suspects == ()


def test_only_windows_within_the_growth_count():
    run = made_up_run(lambda step: MIB * max(step - 100, 0))
    run.windows.append(made_up_window(4, 64, {5: MIB}))
    assert rates(run) == {"untraced": 1.0}
    run.windows.append(made_up_window(120, 180, {9: MIB}))
    assert rates(run) == {9: 1.0}


def test_the_flame_graph_nests_the_stack_under_its_root():
    root, user, library = analyse(leaking_run()).survivors_flame
    assert (root.parent, user.parent, library.parent) == (None, 0, 1)
    assert (user.frame.file, library.frame.file) == ("train.py", "numpy/core.py")
    assert root.size_bytes == library.size_bytes == 45 * MIB


def test_thinning_keeps_every_spike():
    points = [(x / 10, 5 + 100 * (x == 7777) - 5 * (x == 333)) for x in range(20_000)]
    kept = thin(points, 100)
    assert len(kept) <= 100
    assert {points[0], points[333], points[7777], points[-1]} <= set(kept)
