import dataclasses

import pytest

from paddlemem.analysis.analyse import analyse
from paddlemem.core.i18n import Translator
from paddlemem.core.run.records import CellMark, PhaseSpan
from paddlemem.render.words.verdict import headline
from tests.analysis.made_up import BASE, LIMIT, made_up_run, made_up_window, with_time_after_the_last_step
from tests.support import MIB


def ramp(step):
    return step * MIB


def flat(_step):
    return 0


def verdict(run):
    findings = analyse(run)
    return findings.verdict, findings.reason


def test_a_steady_leak_has_its_rate_and_a_forecast_around_the_truth():
    rise = analyse(made_up_run(ramp)).rise
    assert (rise.amount.bytes_per_step, rise.amount.bytes_per_s) == pytest.approx((MIB, 10 * MIB), rel=0.01)
    last_step = (LIMIT - BASE) // MIB
    assert 0.85 * last_step < rise.forecast.earliest_step < last_step < rise.forecast.latest_step < 1.15 * last_step
    assert rise.forecast.earliest_s < (last_step - 200) / 10 < rise.forecast.latest_s


def test_the_forecast_is_for_the_peak_of_a_step_not_its_floor():
    spiky = made_up_run(lambda step: ramp(step) + 1000 * MIB * (step % 10 == 5))
    assert analyse(spiky).rise.forecast.latest_step < 1000


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"steps": 200}, "growing"),
        ({"steps": 800}, "leak"),
        ({"steps": 200, "epoch_steps": 50}, "leak"),
        ({"steps": 800, "epoch_steps": 1000}, "growing"),
    ],
)
def test_live_growth_is_a_leak_only_after_an_epoch_or_a_long_segment(settings, expected):
    assert analyse(made_up_run(ramp, is_over=False, **settings)).verdict == expected


def test_too_little_evidence_is_inconclusive():
    assert verdict(made_up_run(lambda step: 50 * MIB * step, steps=10)) == ("inconclusive", "few_steps")
    assert verdict(made_up_run(flat, steps=10)) == ("inconclusive", "few_steps")
    assert verdict(made_up_run(lambda step: MIB * max(step - 175, 0))) == ("inconclusive", "late")
    assert verdict(made_up_run(lambda step: 100 * MIB * (step // 70))) == ("inconclusive", "stepwise")


@pytest.mark.parametrize(("bytes_per_step", "expected"), [(270, ("stable", "slow_growth")), (1500, ("leak", "leak"))])
def test_a_few_bytes_a_step_are_a_leak_only_if_the_limit_is_near(bytes_per_step, expected):
    assert verdict(made_up_run(lambda step: bytes_per_step * step, steps=20_000)) == expected


def test_a_leak_that_only_refills_freed_pages_is_seen_in_the_heap():
    assert verdict(made_up_run(flat, heap=ramp)) == ("leak", "leak")


def test_resident_memory_alone_must_rise_more_and_is_called_outside_the_heap():
    assert analyse(made_up_run(lambda step: step * MIB // 20, heap=flat)).verdict == "stable"
    findings = analyse(made_up_run(ramp, heap=flat))
    assert (findings.verdict, [r.kind for r in findings.remainders]) == ("leak", ["outside_heap"])


def test_filling_a_buffer_that_was_reserved_up_front_is_no_leak():
    assert verdict(made_up_run(ramp, heap=lambda _: 900 * MIB)) == ("stable", "filling")


def test_workers_are_judged_apart_from_the_main_process():
    (suspect,) = analyse(made_up_run(flat, workers=ramp)).suspects
    assert (suspect.process, suspect.phase, suspect.stack) == ("worker", "data", None)


def test_workers_that_finish_ahead_of_a_short_run_have_not_levelled_off():
    assert analyse(made_up_run(flat, steps=30, workers=lambda step: 6 * MIB * min(step, 25))).verdict == "leak"


def test_workers_that_are_replaced_between_two_samples_do_not_hide_the_trough():
    run = made_up_run(flat, workers=ramp)
    for index in range(20, 200, 20):
        main, workers = run.samples[index].groups
        groups = (main, dataclasses.replace(workers, carried_bytes=0))
        run.samples[index] = dataclasses.replace(run.samples[index], groups=groups)
    assert analyse(run).verdict == "stable"


def test_device_growth_is_a_leak_with_no_forecast_against_the_host_limit():
    findings = analyse(made_up_run(flat, device=ramp))
    assert (findings.verdict, findings.rise.memory, findings.rise.forecast) == ("leak", "device", None)


@pytest.mark.parametrize(("per_evaluation", "per_step", "phase"), [(20, 0, "evaluation"), (0, 1, "training")])
def test_evaluation_is_blamed_only_for_what_rises_during_it(per_evaluation, per_step, phase):
    run = made_up_run(lambda step: MIB * (per_evaluation * ((step - 1) // 20) + per_step * step))
    run.processes[0].spans += [
        PhaseSpan("evaluation", step / 10 + 0.01, step / 10 + 0.09) for step in range(20, 200, 20)
    ]
    assert analyse(run).rise.phase == phase


def test_growth_after_the_last_step_is_judged_by_time():
    findings = analyse(with_time_after_the_last_step(made_up_run(flat), ramp, 40))
    assert (findings.verdict, findings.rise.amount.bytes_per_step) == ("leak", None)
    assert verdict(with_time_after_the_last_step(made_up_run(flat), ramp, 5)) == ("inconclusive", "late")


def test_a_short_rise_after_the_last_step_is_not_called_level():
    assert verdict(with_time_after_the_last_step(made_up_run(flat), lambda t: 4 * ramp(t), 2)) == (
        "inconclusive",
        "late",
    )
    assert verdict(with_time_after_the_last_step(made_up_run(flat), lambda _: 99 * MIB, 2)) == ("stable", "after_steps")


@pytest.mark.parametrize(
    ("resident", "expected"),
    [
        (lambda step: ramp(step) + 100 * MIB * (step < 130), ("inconclusive", "released")),
        (lambda step: ramp(step) * (step < 195), ("inconclusive", "released")),
        (lambda step: ramp(step) * (step < 100), ("stable", "cyclic")),
        (lambda step: ramp(step % 101), ("stable", "cyclic")),
    ],
)
def test_one_release_is_a_cycle_only_if_what_follows_shows_it(resident, expected):
    assert verdict(made_up_run(resident)) == expected


def test_running_a_leaking_cell_again_is_no_cycle():
    run = made_up_run(lambda step: ramp((step - 1) % 100))
    run.cells += [CellMark(0.0, "Cell 1"), CellMark(10.05, "Cell 2")]
    assert verdict(run) == ("leak", "leak")


@pytest.mark.parametrize(("steps", "expected"), [(50, ("inconclusive", "unprobed")), (200, ("leak", "leak"))])
def test_a_program_with_no_probe_must_outlast_its_start_up(steps, expected):
    run = made_up_run(ramp, steps)
    run.processes.clear()
    assert verdict(run) == expected


def test_the_forecast_allows_for_steps_that_tracing_slowed():
    run = made_up_run(ramp)
    untraced = analyse(run).rise.forecast
    run.windows.append(made_up_window(1, 200, {5: MIB}))
    traced = analyse(run).rise.forecast
    assert (traced.earliest_s, traced.latest_s) == pytest.approx((untraced.earliest_s / 3, untraced.latest_s))
    assert traced.earliest_step == untraced.earliest_step


def test_what_is_freed_at_the_very_end_still_leaked():
    run = with_time_after_the_last_step(made_up_run(flat), lambda tenth: ramp(tenth) * (tenth < 390), 40)
    assert analyse(run).verdict == "leak"


@pytest.mark.parametrize(("is_traced", "verdict"), [(True, "leak"), (False, "inconclusive")])
def test_a_loop_without_steps_that_tracing_slows_is_not_taken_for_a_cache(is_traced, verdict):
    run = made_up_run(lambda step: 400 * MIB * (1 - 0.995**step))
    log = run.processes[0]
    log.readings = [dataclasses.replace(r, at_step=False, steps=0, step_source=None) for r in log.readings]
    run.windows += [made_up_window(60, 200, {9: MIB})] * is_traced
    assert analyse(run).verdict == verdict


def test_a_ramp_that_pauses_for_the_last_tenth_is_a_leak():
    assert verdict(made_up_run(lambda step: ramp(min(step, 180)))) == ("leak", "leak")


def test_a_longer_pause_is_inconclusive_with_the_steps_that_would_settle_it():
    def paused_run(steps):
        run = made_up_run(lambda step: ramp(min(step, 160)), steps)
        run.processes[0].spans += [PhaseSpan("evaluation", n / 10 + 0.01, n / 10 + 0.09) for n in range(1, steps)]
        return run

    findings = analyse(paused_run(200))
    assert (findings.verdict, findings.reason) == ("inconclusive", "paused")
    assert f"about {findings.needs.steps} more steps" in headline(findings, Translator("en"))
    assert analyse(paused_run(200 + findings.needs.steps)).verdict == "stable"


def test_workers_that_pile_up_between_exact_readings_have_not_levelled_off():
    run = made_up_run(flat, steps=30, workers=flat)
    for step, sample in enumerate(run.samples, 1):
        read = max(each for each in (1, 2, 3, 5, 7, 10, 13, 17, 30) if each <= step)
        size = read * 13 * MIB
        workers = dataclasses.replace(sample.groups[1], count=step, unread=step - read)
        groups = (sample.groups[0], dataclasses.replace(workers, private_bytes=size, carried_bytes=size))
        run.samples[step - 1] = dataclasses.replace(sample, groups=groups)
    assert analyse(run).verdict == "leak"
