import dataclasses
import re

import pytest

from paddlemem.analysis.analyse import analyse
from paddlemem.core.run import records
from paddlemem.render.report import render_report
from tests.analysis.made_up import made_up_run, made_up_window, with_time_after_the_last_step
from tests.support import MIB

FILE = "/home/ada/project/train.py"


def add_holder(run, path, size, line=21, items=lambda step: step, place="host", unsized=False, **fields):
    """A heap snapshot every tenth step. `size` and `items` map a step to bytes and to a count."""
    log = run.processes[0]
    number, steps = len(log.holders) + 1, range(10, len(log.readings), 10)
    store_site = records.StoreSite(records.Frame("train", FILE, line, "kept.append(x)", True), (line, line - 1))
    holder = records.Holder(number, path, "", "container", "list", "ndarray", None, False, (store_site,))
    log.holders[number] = dataclasses.replace(holder, **fields)
    log.snapshots = [records.HeapSnapshotTaken(step / 10, False, False) for step in steps]
    log.holder_sizes[number] = [
        records.HolderSize(step / 10, number, items(step), {place: size(step)}, step * unsized) for step in steps
    ]
    return run


def times(mib):
    return lambda step: int(mib * MIB * step)


def rates(run):
    findings = analyse(run)
    rows = {s.holder.path if s.holder else s.allocated_at.line: s.amount for s in findings.suspects}
    parts = rows | {remainder.kind: remainder.amount for remainder in findings.remainders}
    assert sum(part.grown_bytes for part in parts.values()) == pytest.approx(findings.rise.amount.grown_bytes, abs=4)
    return {key: round(part.bytes_per_step / MIB, 1) for key, part in parts.items() if part.grown_bytes > MIB}


def test_sized_holders_graphs_bare_lines_and_overhead_add_up():
    run = made_up_run(times(10), heap=times(8))
    add_holder(run, "scores", times(3), line=11)
    add_holder(run, "total", times(0), line=21, items=lambda _: 0, unsized=True, category="graph")
    run.windows.append(made_up_window(40, 100, {10: 3 * MIB, 20: 2 * MIB, 30: MIB}))
    assert rates(run) == {"total": 4.0, "scores": 3.0, 30: 1.0, "overhead": 2.0}
    assert [suspect.allocated_at.line for suspect in analyse(run).suspects] == [20, 10, 30]


def test_the_line_that_calls_the_store_site_comes_before_one_of_a_nearer_size():
    run = add_holder(made_up_run(times(1)), "heatmaps", times(1))
    window = made_up_window(40, 100, {37: MIB, 38: 2 * MIB // 3, 21: 1024})
    called = dataclasses.replace(window.stacks[2], frames=(1, 2))
    run.windows.append(dataclasses.replace(window, stacks=(*window.stacks[:2], called)))
    assert [suspect.allocated_at.line for suspect in analyse(run).suspects] == [38]


@pytest.mark.parametrize(("traced_line", "named"), [(20, 20), (43, None)])
def test_a_window_in_the_warm_up_names_only_a_line_that_feeds_the_holder(traced_line, named):
    run = add_holder(made_up_run(times(1)), "snapshots", times(1))
    run.windows.append(made_up_window(3, 15, {traced_line: MIB}))
    assert [suspect.allocated_at and suspect.allocated_at.line for suspect in analyse(run).suspects] == [named]


@pytest.mark.parametrize(("held_mib", "notes"), [(2, []), (1, ["cut_short"])])
def test_a_snapshot_that_was_cut_short_is_told_only_if_growth_lacks_a_holder(held_mib, notes):
    run = add_holder(made_up_run(times(2)), "kept", times(held_mib))
    log = run.processes[0]
    log.snapshots[-1] = dataclasses.replace(log.snapshots[-1], was_cut_short=True)
    assert [note.reason for note in analyse(run).notes] == notes


def test_a_busy_line_is_not_blamed_for_the_error_of_sizing_a_large_holder():
    run = add_holder(made_up_run(times(4)), "snapshots", times(3.86))
    run.windows.append(made_up_window(40, 100, {21: 4 * MIB, 43: MIB // 4}))
    assert rates(run) == {"snapshots": 4.0}


def test_a_value_that_came_through_a_call_is_from_the_line_of_its_size_and_not_a_larger_cache():
    run = add_holder(made_up_run(times(1)), "heatmaps", times(1))
    run.windows.append(made_up_window(40, 100, {37: 7 * MIB // 4, 38: MIB}))
    assert [suspect.allocated_at.line for suspect in analyse(run).suspects] == [38]


def test_a_count_from_before_the_end_is_shown_with_its_step():
    run = add_holder(made_up_run(times(1)), "history", times(1))
    assert "list of 190 ndarray at step 190 ·" in render_report([run], "en", False)
    log = run.processes[0]
    log.snapshots.append(records.HeapSnapshotTaken(20.1, False, False))
    log.holder_sizes[1].append(records.HolderSize(20.1, 1, 200, {"host": 200 * MIB}, 0))
    assert "list of 200 ndarray ·" in render_report([run], "en", False)
    del log.snapshots[6:], log.holder_sizes[1][6:]
    assert "list of 60 ndarray at step 60 ·" in render_report([run], "en", False)


def test_what_is_emptied_has_stopped_or_lies_inside_another_is_not_blamed():
    run = add_holder(made_up_run(times(1)), "history", times(1))
    add_holder(run, 'history["a"]', times(0.5), line=5)
    add_holder(run, "shard", lambda step: step % 50 * MIB, line=6, items=lambda step: step % 50)
    add_holder(run, "warm", lambda step: min(step, 60) * MIB, line=7, items=lambda step: min(step, 60))
    assert rates(run) == {"history": 1.0}


def test_paths_that_one_line_fills_are_one_row():
    run = made_up_run(times(2))
    for key in "ab":
        add_holder(run, f'meters["{key}"].values', times(1))
    assert rates(run) == {"meters[*].values": 2.0}


def test_a_device_leak_is_matched_by_its_place():
    run = add_holder(made_up_run(times(0), device=times(2)), "outputs", times(2), place="gpu:0")
    add_holder(run, "elsewhere", times(2), line=5, place="gpu:10")
    assert rates(run) == {"outputs": 2.0}


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"bound": 400}, ("stable", "bounded")),
        ({"bound": 40_000}, ("inconclusive", "bound_too_large")),
        ({"bound": 50, "is_emptied": True}, ("leak", "leak")),
        ({"is_emptied": True}, ("inconclusive", "emptied")),
    ],
)
def test_a_bound_excuses_growth_only_if_it_holds_and_fits(fields, expected):
    findings = analyse(add_holder(made_up_run(times(1)), "ring", times(1), **fields))
    assert (findings.verdict, findings.reason) == expected


def test_a_bounded_rise_is_not_called_level_for_its_last_moment():
    run = add_holder(made_up_run(times(1)), "ring", times(1), bound=400)
    assert analyse(with_time_after_the_last_step(run, lambda _: 230 * MIB, 2)).reason == "bounded"


@pytest.mark.parametrize(("from_step", "was_searched"), [(100, True), (176, False)])
def test_no_holder_is_a_finding_only_after_enough_snapshots_during_the_growth(from_step, was_searched):
    run = add_holder(made_up_run(lambda step: 4 * MIB * max(step - from_step, 0)), "level", times(0), items=times(0))
    run.processes[0].snapshots = run.processes[0].snapshots[::2]
    run.windows.append(made_up_window(180, 198, {21: 4 * MIB}))
    assert [suspect.was_searched for suspect in analyse(run).suspects] == [was_searched]


def test_a_bound_does_not_hide_a_traced_line_or_a_carried_graph():
    run = add_holder(made_up_run(times(1.2)), "ring", times(1), bound=400)
    run.windows.append(made_up_window(40, 100, {21: MIB, 30: MIB // 5}))
    assert analyse(run).reason == "beside_bound"

    run = add_holder(made_up_run(times(1)), "ring", times(1), bound=400, category="graph", unsized=True)
    add_holder(run, "state", times(0), line=20, items=lambda _: 0, category="graph", unsized=True)
    assert (analyse(run).verdict, rates(run)) == ("leak", {"state": 1.0})


@pytest.mark.parametrize(("is_replaced", "verdict"), [(False, "leak"), (True, "stable")])
def test_editing_a_cell_to_make_a_larger_object_is_no_leak(is_replaced, verdict):
    run = add_holder(made_up_run(times(0)), "images", times(1))
    log = run.processes[0]
    log.holder_sizes[1] = [dataclasses.replace(s, identity=s.items * is_replaced) for s in log.holder_sizes[1]]
    log.cell_ends = [records.CellEnded(n + 0.1, {"host": n * 10 * MIB}) for n in range(1, 6)]
    run.cells = [records.CellMark(n + 0.5, f"Cell {n}", "one cell", f"text {n}") for n in range(1, 5)]
    assert analyse(run).verdict == verdict


def test_free_heap_that_grows_is_fragmentation():
    run = made_up_run(times(1), heap=times(0))
    log = run.processes[0]
    assert rates(run) == {"outside_heap": 1.0}
    log.readings = [dataclasses.replace(reading, heap_free_bytes=reading.steps * MIB) for reading in log.readings]
    assert rates(run) == {"fragmentation": 1.0}


def test_a_little_fragmentation_is_no_leak():
    run = made_up_run(times(0.2), heap=times(0))
    log = run.processes[0]
    assert analyse(run).verdict == "leak"
    log.readings = [dataclasses.replace(reading, heap_free_bytes=reading.steps * MIB // 6) for reading in log.readings]
    assert (analyse(run).verdict, analyse(run).reason) == ("stable", "fragmentation")


@pytest.mark.parametrize(
    ("heap_mib", "mib_per_step", "verdict"), [(200, 0.5, "stable"), (0, 0.6, "leak"), (400, 1.2, "leak")]
)
def test_fragmentation_may_be_as_large_as_the_heap_while_it_is_far_from_the_limit(heap_mib, mib_per_step, verdict):
    run = made_up_run(lambda step: (heap_mib + mib_per_step * step) * MIB, heap=lambda _: heap_mib * MIB)
    log = run.processes[0]
    log.readings = [dataclasses.replace(r, heap_free_bytes=times(mib_per_step)(r.steps)) for r in log.readings]
    assert analyse(run).verdict == verdict


def test_optimizer_state_that_grew_in_stages_and_stopped_is_no_leak():
    def state(step):
        return min(step // 11, 10) * 9 * MIB

    def free(step):
        return (20 * (step > 56) + 20 * (step > 112)) * MIB

    run = add_holder(made_up_run(lambda step: state(step) + free(step), 180, heap=state), "state", state)
    log = run.processes[0]
    log.readings = [dataclasses.replace(reading, heap_free_bytes=free(reading.steps)) for reading in log.readings]
    assert analyse(run).verdict == "stable"


@pytest.mark.parametrize(("is_counted_at_the_end", "rows"), [(True, {"kept"}), (False, {"kept", "cache"})])
def test_the_count_at_the_end_shows_that_a_holder_has_stopped(is_counted_at_the_end, rows):
    run = made_up_run(lambda step: (step + min(step, 90)) * MIB)
    add_holder(run, "cache", times(1), line=11)
    add_holder(run, "kept", times(1))
    log = run.processes[0]
    log.snapshots, log.holder_sizes = log.snapshots[:9], {n: sizes[:9] for n, sizes in log.holder_sizes.items()}
    if is_counted_at_the_end:
        log.snapshots.append(records.HeapSnapshotTaken(20.5, False, False))
        log.holder_sizes[2].append(records.HolderSize(20.5, 2, 200, {"host": 200 * MIB}, 0))
    assert {suspect.holder.path for suspect in analyse(run).suspects} == rows


@pytest.mark.parametrize(
    ("mib_per_step", "is_collecting", "verdict"), [(0.1, True, "stable"), (0.1, False, "leak"), (1, True, "leak")]
)
def test_garbage_is_no_leak_while_the_collector_frees_more_than_it_leaves(mib_per_step, is_collecting, verdict):
    def garbage(step):
        return int((mib_per_step * step + 2 * (step % 25)) * MIB)

    run = add_holder(made_up_run(garbage), "Node.graph", garbage, category="cycle")
    log = run.processes[0]
    log.snapshots = [dataclasses.replace(each, is_collecting=is_collecting) for each in log.snapshots]
    assert analyse(run).verdict == verdict


def test_a_holder_that_paused_with_the_memory_is_named():
    def size(step):
        return min(step, 240) * MIB

    run = add_holder(made_up_run(size, 300), "cache", size, items=lambda step: min(step, 240))
    log = run.processes[0]
    log.snapshots = [each for each in log.snapshots if each.at_s <= 22 or each.at_s in (26, 29)]
    findings = analyse(run)
    assert (findings.reason, [suspect.holder.path for suspect in findings.suspects]) == ("paused", ["cache"])


def test_a_path_stays_text_and_a_shared_report_drops_keys_that_are_paths():
    run = add_holder(made_up_run(times(1)), 'cache["/home/ada/<script>x"]', times(1))
    private, shared = (render_report([run], "en", share) for share in (False, True))
    assert "&lt;script&gt;x" in private
    assert "/home/ada" not in shared
    assert "kept.append" not in shared


@pytest.mark.parametrize(
    ("held_mib", "heap_mib", "sentence"),
    [
        (2, 2, "Leaking 2 MiB per step in RAM, during training steps. At this rate"),
        (1.5, 1.5, "Another 25% is the allocator"),
    ],
)
def test_the_answer_has_the_rate_of_its_only_row_or_says_what_the_rest_is(held_mib, heap_mib, sentence):
    run = add_holder(made_up_run(times(2), heap=times(heap_mib)), "kept", times(held_mib))
    assert sentence in re.sub("</?b>", "", render_report([run], "en", False))


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, "leak"),
        ({"level_steps": 300}, "growing"),
        ({"leaking_steps": 80}, "growing"),
        ({"is_observed": False}, "growing"),
        ({"container": "dict"}, "growing"),
        ({"is_emptied": True}, "growing"),
        ({"source": "predict"}, "growing"),
        ({"held_share": 0.5}, "growing"),
        ({"epoch_steps": 300}, "growing"),
        ({"is_over": True}, "inconclusive"),
    ],
)
def test_a_list_that_begins_to_grow_after_a_level_minute_is_a_leak_in_ten_seconds(change, expected):
    def verdict(
        level_steps=900,
        leaking_steps=130,
        is_observed=True,
        source="update",
        held_share=1,
        epoch_steps=None,
        is_over=False,
        **fields,
    ):
        def items(step):
            return max(step - level_steps, 0)

        run = made_up_run(
            lambda step: MIB * items(step), level_steps + leaking_steps, epoch_steps=epoch_steps, is_over=is_over
        )
        add_holder(run, "kept", lambda step: int(held_share * MIB * items(step)), items=items, **fields)
        log = run.processes[0]
        sites = tuple(dataclasses.replace(site, is_observed=is_observed) for site in log.holders[1].store_sites)
        log.holders[1] = dataclasses.replace(log.holders[1], store_sites=sites)
        log.readings[:] = [dataclasses.replace(reading, step_source=source) for reading in log.readings]
        return analyse(run).verdict

    assert verdict(**change) == expected


def test_a_window_in_the_warm_up_gives_the_line_in_a_function_whose_result_is_stored():
    run = add_holder(made_up_run(times(1), steps=600), "heatmaps", times(1))
    window = made_up_window(4, 40, {20: MIB, 50: MIB})
    run.windows.append(dataclasses.replace(window, stacks=(dataclasses.replace(window.stacks[0], frames=(0, 1)),)))
    assert [row.allocated_at.line for row in analyse(run).suspects] == [50]


@pytest.mark.parametrize(("by_line", "named"), [({40: MIB // 3}, 40), ({40: MIB // 3, 50: MIB // 4}, None)])
def test_a_line_with_few_survivors_is_the_holders_only_if_no_other_has_any(by_line, named):
    run = add_holder(made_up_run(times(1)), "rejected", times(1))
    run.windows.append(made_up_window(40, 100, by_line))
    line = analyse(run).suspects[0].allocated_at
    assert (line and line.line) == named


def test_a_window_within_one_step_does_not_name_a_line_with_a_few_bytes():
    run = add_holder(made_up_run(times(1)), "rejected", times(1))
    window = made_up_window(40, 100, {20: 100})
    run.windows.append(dataclasses.replace(window, start_s=25.0, end_s=25.1))
    assert analyse(run).suspects[0].allocated_at is None


@pytest.mark.parametrize("is_given_back", [True, False])
def test_an_input_that_is_larger_at_each_heap_snapshot_is_a_holder_only_if_it_stays(is_given_back):
    def resident(step):
        image_bytes = step * MIB // 4 if step % 10 == 0 or not is_given_back else 0
        return step * MIB + image_bytes + 60 * MIB * (step in (30, 50, 70))

    run = add_holder(made_up_run(resident), "image", times(0.25), items=lambda _: 0, category="value")
    assert ("image" in rates(run)) != is_given_back


def test_a_stable_run_tells_of_a_bounded_holder_that_rises_in_another_memory():
    run = made_up_run(lambda _: 0)
    run.samples[:] = [dataclasses.replace(each, shm_bytes=round(each.at_s * MIB)) for each in run.samples]
    add_holder(run, "threads", times(0.1), place="shm", bound=400)
    assert (analyse(run).verdict, analyse(run).reason) == ("stable", "bounded")


@pytest.mark.parametrize(("lifetime_s", "verdict"), [(5, "stable"), (3600, "leak")])
def test_items_that_end_by_themselves_have_a_bound_unless_that_takes_long(lifetime_s, verdict):
    run = add_holder(made_up_run(times(1), steps=60), "threads", times(1), lifetime_s=lifetime_s)
    assert analyse(run).verdict == verdict
