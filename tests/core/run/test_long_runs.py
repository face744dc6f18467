"""What thinning keeps, and that long runs are judged as short ones are."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from paddlemem.analysis.analyse import analyse
from paddlemem.core.run.reader import LIVE_DETAIL, RunReader
from paddlemem.core.run.thinning import Thinner, Thinning
from tests.core.run.long_run import SPIKE_BYTES, LongRun
from tests.support import MIB

HOUR_S = 3600
POINTS = Thinning(lambda point: point[0], lows=(lambda point: point[1],), highs=(lambda point: point[1],))


@given(st.lists(st.tuples(st.floats(0, 100), st.integers(0, 1000)), min_size=1, max_size=400))
def test_thinning_keeps_the_order_the_ends_and_the_extremes(gaps):
    points = list(zip(itertools.accumulate(gap for gap, _ in gaps), (y for _, y in gaps), itertools.count()))
    kept = POINTS.thinned(points)
    assert kept == [point for point in points if point in kept]
    assert (kept[0], kept[-1]) == (points[0], points[-1])
    assert [choose(y for _, y, _ in kept) for choose in (min, max)] == [
        choose(y for _, y in gaps) for choose in (min, max)
    ]


def test_a_series_a_hundred_times_as_long_is_hardly_longer_once_thinned():
    def most_kept(count):
        thinner, points, most = Thinner(1), [], 0
        for at_s in range(count):
            thinner.append(points, (at_s, at_s * 7919 % 1000), POINTS)
            most = max(most, len(points))
        return most

    assert most_kept(100_000) < 1.5 * most_kept(1000)


def live(run):
    return analyse(RunReader(run.folder, LIVE_DETAIL).read())


def test_hours_of_a_healthy_run_stay_small_and_keep_their_spikes():
    spikes_s = [1000, 4000.2, 7000]
    run = LongRun("run", spikes_s=spikes_s)
    run.go_on(2 * HOUR_S)
    found = live(run)
    line = found.timeline.panels[0].lines[0]
    points = zip(line.times_s, line.values_bytes, strict=True)
    assert found.verdict == "stable"
    assert [at_s for at_s, size in points if size > run.floor_bytes(at_s) + SPIKE_BYTES] == [1000, 4000.5, 7000]
    assert sum(path.stat().st_size for path in run.folder.path.glob("*.jsonl")) < 5 * MIB


@pytest.mark.parametrize(("from_s", "seen_within_s"), [(600, 30), (2 * HOUR_S, 90)])
def test_a_late_leak_is_seen_soon_and_at_its_own_rate(from_s, seen_within_s):
    run = LongRun("run", leak_bytes_per_s=10**6, leak_from_s=from_s)
    run.go_on(from_s + seen_within_s)
    assert live(run).verdict in ("growing", "leak")
    run.go_on(from_s + 300)
    found = live(run)
    assert found.verdict == "leak"
    assert found.rise.amount.bytes_per_s == pytest.approx(10**6, rel=0.1)


def test_a_leak_in_evaluation_keeps_its_phase_when_old_evaluations_are_thinned_together():
    run = LongRun("run", evaluation_bytes=20 * MIB)
    run.go_on(8 * HOUR_S)
    found = live(run)
    assert (found.verdict, found.rise.phase) == ("leak", "evaluation")
    assert found.rise.amount.bytes_per_s == pytest.approx(20 * MIB / 300, rel=0.05)
