import itertools
import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from paddlemem.core.thresholds import NEGLIGIBLE_BYTES
from paddlemem.core.trend import fit
from tests.support import MIB

lengths = st.integers(100, 1000)
sizes = st.integers(8 * MIB, 4000 * MIB)
seeds = st.integers(0, 2**32)


def shares(low, high):
    return st.floats(low, high)


def fitted(shape, length, seed=0, noise_bytes=MIB // 2):
    """`shape` maps the share of the run that is over to bytes."""
    noise = random.Random(seed)
    return fit(range(length), [500 * MIB + shape(x / length) + noise.uniform(0, noise_bytes) for x in range(length)])


@given(lengths, seeds, st.integers(0, 200 * MIB))
def test_noise_of_any_size_does_not_rise(length, seed, noise_bytes):
    assert fitted(lambda _: 0, length, seed, noise_bytes).shape != "rising"


@given(lengths, seeds, sizes, shares(0.01, 0.8))
def test_a_ramp_that_levels_off_has_no_growth(length, seed, size, full_at):
    found = fitted(lambda t: size * min(t / full_at, 1), length, seed)
    assert found.shape != "rising"
    assert found.growth is None or size < 64 * MIB  # noise blurs where a small ramp ends


@given(lengths, seeds, sizes, shares(0, 1))
def test_one_jump_has_no_growth(length, seed, size, at):
    assert fitted(lambda t: size * (t >= at), length, seed).growth is None


@given(st.integers(5, 12), st.integers(16 * MIB, 4000 * MIB))
def test_cycles_whose_bottoms_are_missed_are_no_single_release(cycles, size):
    ramp = [size * x / 10 for x in range(40)]
    cycle = [4 * size + size * (x + 0.5) / 10 for x in range(10)]
    ys = [*ramp, 4 * size, *cycle * cycles, 4 * size, *cycle[:8]]
    assert fit(range(len(ys)), ys).growth is None


@given(lengths, seeds, sizes, shares(1.2, 20))
def test_a_cyclic_series_does_not_rise(length, seed, size, cycles):
    period = round(length / cycles)
    assert fitted(lambda t: size * (round(t * length) % period) / period, length, seed).shape != "rising"


@given(lengths, seeds, sizes, shares(1.5, 12))
def test_a_cache_that_fills_ever_more_slowly_does_not_rise(length, seed, size, speed):
    assert fitted(lambda t: size * (1 - math.exp(-speed * t)), length, seed, noise_bytes=0).shape != "rising"


@given(lengths, seeds, sizes, shares(0, 0.7), st.integers(0, 2000 * MIB))
def test_a_ramp_rises_at_its_rate_however_late_and_after_any_warm_up(length, seed, size, start, warm_up):
    found = fitted(lambda t: warm_up * min(t / 0.05, 1) + size * max(t - start, 0) / (1 - start), length, seed)
    assert found.shape == "rising"
    assert found.growth.rate == pytest.approx(size / (1 - start) / length, rel=0.2)
    assert found.growth.rate_low <= found.growth.rate <= found.growth.rate_high


@given(lengths, seeds, sizes, shares(5.1, 40))
def test_stepwise_growth_rises(length, seed, size, jumps):
    assert fitted(lambda t: size * int(t * jumps) / jumps, length, seed).shape == "rising"


def ramp_under_cycles(period, cycles, seed, size, height):
    length = period * cycles
    return fitted(lambda t: size * t + height * (round(t * length) % period) / period, length, seed)


@given(st.integers(30, 80), st.integers(7, 20), seeds, st.integers(16 * MIB, 100 * MIB), sizes)
def test_a_ramp_under_cycles_grows_at_its_rate(period, cycles, seed, size, height):
    growth = ramp_under_cycles(period, cycles, seed, size, height).growth
    assert growth.rate == pytest.approx(size / (period * cycles), rel=0.3)


def test_a_ramp_under_cycles_nearly_always_rises():
    pick = random.Random(0).randint
    shapes = [
        ramp_under_cycles(pick(30, 80), pick(7, 20), seed, pick(16, 100) * MIB, 2 ** pick(3, 12) * MIB).shape
        for seed in range(500)
    ]
    assert shapes.count("rising") >= 495


def test_a_small_ramp_under_small_cycles_rises():
    assert ramp_under_cycles(30, 18, 18, 16 * MIB, 8 * MIB).shape == "rising"


@given(lengths, st.integers(0, NEGLIGIBLE_BYTES - 1))
def test_a_ramp_under_the_threshold_is_negligible(length, size):
    assert fitted(lambda t: size * t, length, noise_bytes=0).shape == "flat"


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("flat", lambda t: 0),
        ("warm_up", lambda t: min(t / 0.05, 1)),
        ("jump", lambda t: t > 0.5),
        ("plateau", lambda t: min(t / 0.5, 1)),
        ("cyclic", lambda t: t * 5 % 1),
        ("stepwise", lambda t: int(t * 2.9)),
        ("slowing", lambda t: 1 - math.exp(-2 * t)),
        ("rising", lambda t: t * t),
    ],
)
def test_each_shape_has_its_name(name, shape):
    assert fitted(lambda t: 200 * MIB * shape(t), 400).shape == name


def test_a_jump_within_a_ramp_is_growth_but_no_part_of_the_rate():
    growth = fitted(lambda t: 400 * MIB * t + 1000 * MIB * (t > 0.4), 400, noise_bytes=0).growth
    assert growth.rate == pytest.approx(MIB, rel=0.02)
    assert growth.grown_bytes == pytest.approx(1400 * MIB, rel=0.02)


def test_a_leak_shows_after_set_up_data_is_freed():
    assert fitted(lambda t: 2000 * MIB * (t < 0.4) + 100 * MIB * t, 400).shape == "rising"


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 64)), min_size=2, max_size=60), st.integers(0, 40))
def test_points_that_share_an_x_are_judged(points, at_the_end):
    xs = list(itertools.accumulate([0, 1, *(gap for gap, _ in points), *[0] * at_the_end]))
    ys = [0, 0, *(mib * 2**20 for _, mib in points), *[0] * at_the_end]
    growth = fit(xs, ys).growth
    assert growth is None or xs[0] <= growth.start < growth.end <= xs[-1]


def test_a_surge_that_only_two_points_show_has_a_slowest_rate_to_forecast_with():
    xs = [*range(0, 2000, 10), 2011, 2022]
    growth = fit(xs, [*(100 * x for x in xs[:-2]), 8 * MIB, 52 * MIB]).growth
    assert 0 < growth.rate_low <= growth.rate


@pytest.mark.parametrize(("leak_mib", "shape"), [(0, "noisy"), (12, "rising")])
def test_troughs_that_thinning_readings_catch_less_of_are_no_growth_but_hide_none(leak_mib, shape):
    """A loader's queue is empty for a moment at the end of each epoch."""
    xs = [*range(250), *range(250, 800, 7)]
    depths_mib = [7 * (1 - x / 800) * (x % 28 == 26) for x in xs]
    ys = [(180 - depth + leak_mib * x / 800) * MIB for x, depth in zip(xs, depths_mib, strict=True)]
    assert fit(xs, ys).shape == shape


def thinning_sawtooth(seed, leak_mib):
    """Batches in shared memory wait for the garbage collector, and readings thin out as a run gets older."""
    chance, levels_mib, top_mib = random.Random(seed), [0.0], 20
    for _ in range(2000):
        levels_mib.append(levels_mib[-1] + 0.19)
        if levels_mib[-1] > top_mib:
            levels_mib[-1], top_mib = chance.uniform(1, 4), chance.uniform(10, 28)
    xs = [*range(0, 1600, 10), *range(1600, chance.randrange(1700, 2000), 65)]
    return fit(xs, [(levels_mib[x] + leak_mib * x / 2000) * MIB for x in xs])


def test_sparse_readings_that_fall_on_the_ramps_of_a_cycle_are_seldom_growth_and_hide_none():
    assert sum(thinning_sawtooth(seed, leak_mib=0).growth is not None for seed in range(100)) <= 8
    assert sum(thinning_sawtooth(seed, leak_mib=20).growth is not None for seed in range(100)) >= 98


def uneven_cycles(kept_mib):
    """Batches that wait for the collector, which comes at uneven times. `kept_mib` is what each cycle leaves."""
    ys, level = [], 0
    for length, kept in zip((40, 25, 35, 60, 65, 40, 40, 90), kept_mib, strict=True):
        ys += [level + step * MIB // 5 for step in range(length)]
        level += kept * MIB
    ys += [level + step * MIB // 5 for step in range(50)]
    return fit(range(len(ys)), ys)


def test_one_cycle_that_ends_higher_is_no_growth_yet_but_several_are():
    assert uneven_cycles([0] * 7 + [5]).shape == "noisy"
    assert uneven_cycles([0, 0, 0, 2, 2, 2, 2, 2]).shape == "rising"


def test_a_ramp_between_early_cycles_and_a_late_spike_rises():
    spikes = {step: 30 for step in range(4, 36) if step % 7 >= 4} | dict.fromkeys(range(385, 392), 100)
    ys = [step * MIB // 16 + spikes.get(step, 0) * MIB for step in range(400)]
    found = fit(range(400), ys)
    assert (len(found.floor.cycles), found.shape) == (6, "rising")
