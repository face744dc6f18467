"""`paddlemem watch`, on processes that the tests start."""

import contextlib
import dataclasses
import os
import signal
import sys
from pathlib import Path

import psutil
import pytest

from paddlemem import cli
from paddlemem.analysis.analyse import analyse
from paddlemem.core.run import records
from paddlemem.core.run.folder import RunFolder
from paddlemem.core.run.reader import read_run
from tests.analysis.made_up import PID, made_up_run
from tests.support import MIB, PADDLEMEM, report, started, wait_until, write_script


@contextlib.contextmanager
def watching(code, *flags):
    with (
        started(sys.executable, write_script(code), stdin=-1) as process,
        started(*PADDLEMEM, "watch", process.pid, "-o", "run", *flags) as watch,
    ):
        wait_until(Path("run/summary.json").exists)
        yield process, watch


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_ending_the_watch_ends_the_recording_and_leaves_the_process_alone(number):
    with watching("print(input())") as (process, watch):
        os.killpg(watch.pid, number)
        assert watch.wait() == (0 if number == signal.SIGINT else -number)
        wait_until(lambda: not Path("run/scratch").exists())
        assert process.communicate("unharmed\n") == ("unharmed\n", "")
    assert report()["ending"] == {"cause": "none", "certain": False, "facts": {}}
    assert Path("run/report.html").exists()


def test_the_crash_of_a_watched_process_is_told():
    with watching("import os; input(); os.abort()", "--limit", "4G") as (process, watch):
        print(file=process.stdin, flush=True)
        assert watch.wait() == 0
    assert (report()["name"], report()["ending"]["facts"]["signal"]) == ("train", "SIGABRT")
    assert read_run(RunFolder.open("run")).samples[-1].limit_bytes == 4096 * MIB


def test_a_pid_that_is_no_process_gets_one_line_and_no_folder(capsys):
    unused = next(pid for pid in range(2**22, 0, -1) if not psutil.pid_exists(pid))
    for pid in (unused, 0, -5, 10**30):
        assert cli.main(["watch", str(pid)]) == 2
        assert capsys.readouterr().err == f"paddlemem: no process has the id {pid}\n"
    assert not Path("paddlemem-runs").exists()


def test_a_watch_of_a_set_length_points_to_attach():
    with watching("input()", "--duration", "5") as (process, watch):
        assert watch.wait() == 0
    assert f"paddlemem attach {process.pid}" in report()["notes"][0]
    assert read_run(RunFolder.open("run")).work


def watched(resident, seconds, how, on_gpu=None, is_listed=True, works=None):
    """`resident` and `on_gpu` map tenths of a second to bytes."""
    run = made_up_run(resident, steps=10 * seconds)
    run.processes, run.ending = [], records.Ending(seconds, how)
    run.manifest = dataclasses.replace(run.manifest, watched_pid=PID)
    run.work = [records.WorkTime(at_s, 4, works(at_s)) for at_s in range(4, seconds, 4)] if works else []
    if on_gpu:
        gpu = records.Gpu("GPU-a", 0, "V100", 16_000 * MIB)
        run.gpus = records.GpusFound(0, (gpu,), records.GpuChoice(None, False))
        run.gpu_samples[gpu.uuid] = [
            records.GpuSample(tenth / 10, gpu.uuid, size, gpu.total_bytes - size, (process,))
            for tenth in range(0, 10 * seconds, 5)
            for size in [on_gpu(tenth)]
            for process in [records.GpuProcess(PID if is_listed else 9, None, size, is_listed)]
        ]
    return analyse(run)


@pytest.mark.parametrize(("seconds", "verdict"), [(30, "inconclusive"), (60, "leak")])
def test_a_short_watch_of_growth_is_no_leak(seconds, verdict):
    assert watched(lambda tenth: tenth * MIB, seconds, "detached").verdict == verdict


@pytest.mark.parametrize(("seconds", "verdict"), [(30, "inconclusive"), (70, "stable")])
def test_a_short_watch_of_no_growth_is_not_stable(seconds, verdict):
    assert watched(lambda _: 0, seconds, "detached").verdict == verdict


@pytest.mark.parametrize(
    ("resident", "works", "reason"),
    [
        (lambda _: 0, lambda _: False, "idle"),
        (lambda _: 0, lambda at_s: at_s < 20, "idle"),
        (lambda _: 0, lambda at_s: at_s < 100, "flat"),
        (lambda tenth: min(tenth, 1000) * MIB, lambda at_s: at_s < 100, "idle"),
        (lambda tenth: min(tenth, 1000) * MIB, lambda _: True, "plateau"),
    ],
)
def test_idle_time_is_no_evidence_of_stability(resident, works, reason):
    assert watched(resident, 300, "detached", works=works).reason == reason


def test_a_minute_of_growth_is_a_leak_while_the_watch_goes_on():
    run = made_up_run(lambda tenth: tenth * MIB, steps=600)
    run.processes, run.ending, run.manifest = [], None, dataclasses.replace(run.manifest, watched_pid=PID)
    assert analyse(run).verdict == "leak"


@pytest.mark.parametrize(("first_s", "last_s", "verdict"), [(70, 100, "leak"), (10, 40, "stable")])
def test_a_short_lived_child_counts_if_the_run_ends_with_it(first_s, last_s, verdict):
    run = made_up_run(lambda _: 0, steps=1000)
    run.processes = []
    for index in range(10 * first_s, 10 * last_s):
        sample, size = run.samples[index], (1 + index - 10 * first_s) * MIB
        child = records.GroupMemory("child", PID + 1, 1, size, size, size)
        run.samples[index] = dataclasses.replace(sample, groups=(*sample.groups, child))
    assert analyse(run).verdict == verdict


@pytest.mark.parametrize(("last_mib", "cause"), [(100, None), (1840, "host-oom")])
def test_with_no_status_only_a_full_machine_is_a_death(last_mib, cause):
    post_mortem = watched(lambda tenth: tenth * last_mib * MIB // 300, 30, "gone").post_mortem
    assert (post_mortem and post_mortem.diagnosis.cause) == cause


@pytest.mark.parametrize(("seconds", "verdict"), [(120, "inconclusive"), (700, "leak")])
def test_growth_on_a_gpu_may_be_the_pool_until_it_has_lasted(seconds, verdict):
    found = watched(lambda _: 0, seconds, "detached", on_gpu=lambda tenth: (1000 + tenth) * MIB)
    assert (found.verdict, found.rise.memory) == (verdict, "device")
    left_s = (15_000 - 10 * seconds) / 10
    assert found.rise.forecast.earliest_s < left_s < found.rise.forecast.latest_s


def test_under_the_hosts_pids_the_whole_gpu_is_shown_and_not_judged():
    found = watched(lambda _: 0, 700, "detached", on_gpu=lambda tenth: (1000 + tenth) * MIB, is_listed=False)
    assert [line.kind for line in found.timeline.panels[1].lines] == ["card"]
    assert (found.verdict, "card_not_ours" in [note.reason for note in found.notes]) == ("stable", True)
