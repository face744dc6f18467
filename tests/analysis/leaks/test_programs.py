"""Recordings of whole training programs: leaks, their repaired twins, and healthy runs that look like leaks."""

import pytest

from tests.analysis.leaks.answers import assert_fixed, assert_healthy, assert_leak
from tests.analysis.leaks.recordings import RARE, RECORDED, code_of, names, recorded_code, recorded_files, unpack
from tests.core.run.neutral import traces_of_a_machine
from tests.support import report


@pytest.mark.parametrize("name", names("leak_*"))
def test_a_leak_is_found_with_its_holder_and_lines(name):
    assert_leak(name, unpack(name))


@pytest.mark.parametrize("name", [*names("healthy_*"), *names("fixed_*")])
def test_a_healthy_run_is_stable_and_never_shown_as_a_leak(name):
    assert_healthy(unpack(name))


@pytest.mark.parametrize("name", sorted(path.stem for path in RARE.glob("healthy_*.zip")))
def test_a_healthy_run_that_went_an_unusual_way_is_stable(name):
    assert_healthy(unpack(name, RARE))


def test_a_cleared_list_that_snapshots_only_met_full_is_no_suspect():
    assert [row["holder"] for row in report(unpack("leak_slow_under_sawtooth", RARE))["suspects"]] == ["embeddings"]


def test_an_untouched_array_from_the_first_moment_of_a_window_is_no_suspect():
    assert [row["holder"] for row in report(unpack("leak_native_beside_zeros", RARE))["suspects"]] == ["libc"]


@pytest.mark.parametrize("name", names("*onednn*"))
def test_onednns_cache_is_named_as_bounded_at_any_length_of_run(name):
    assert [row["holder"] for row in report(unpack(name))["bounded"]] == ["oneDNN"]


def test_two_graphs_are_ranked_by_what_each_would_free():
    larger, smaller = report(unpack("leak_two_graphs"))["suspects"]
    assert (larger["holder"], smaller["holder"]) == ("probe_scores", "drift_total")
    assert larger["grown_bytes"] == pytest.approx(3 * smaller["grown_bytes"], rel=0.25)


@pytest.mark.parametrize("twin", names("fixed_*"))
def test_a_fix_is_proved(twin):
    name = twin.replace("fixed_", "leak_")
    assert_fixed(name, unpack(name), unpack(twin))


def test_each_program_is_recorded_as_it_is_now():
    recorded = {path.stem: recorded_code(path.stem) for path in RECORDED.glob("*.zip")}
    changed = [name for name in names() if recorded.pop(name, None) != code_of(name)]
    assert not changed, f"run: python3 dev.py record {' '.join(changed)}"
    assert not recorded, f"these recordings have no program: {', '.join(recorded)}"


def test_no_recording_names_the_machine_that_made_it():
    archives = [*RECORDED.glob("*.zip"), *RARE.glob("*.zip")]
    assert [trace for path in archives for trace in traces_of_a_machine(recorded_files(path.stem, path.parent))] == []
