"""Runs with exact answers: ten steps a second, in one process."""

import dataclasses

from paddlemem.core.run import records
from paddlemem.core.run.reader import ProcessLog, Run
from tests.support import MIB

PID = 100
BASE = 200 * MIB
LIMIT = 2048 * MIB
MANIFEST = records.Manifest(
    1, "made up", ("python", "train.py", "--key=secret"), 1e9, 0.0, "/home/ada/project", {}, None, "en"
)


def made_up_run(resident, steps=200, heap=None, workers=None, device=None, epoch_steps=None, is_over=True):
    """Each of `resident`, `heap`, `workers` and `device` maps a step to bytes."""
    log, run = ProcessLog(PID, "main", "3.11.0"), Run(MANIFEST)
    for step in range(1, steps + 1):
        devices = (records.DeviceCounters(0, device(step), device(step)),) if device else ()
        epochs = 1 + step // epoch_steps if epoch_steps else 0
        own, in_use = BASE + int(resident(step)), BASE // 2 + int((heap or resident)(step))
        log.readings.append(
            records.Reading(step / 10, step / 10, True, step, "update", epochs, 0, own, in_use, 0, devices)
        )
        groups = [records.GroupMemory("main", PID, 1, own, own, own)]
        if workers:
            groups.append(records.GroupMemory("worker", PID, 2, workers(step), workers(step), workers(step)))
        available = LIMIT - sum(group.pss_bytes for group in groups)
        run.samples.append(records.MachineSample(step / 10, tuple(groups), 0, LIMIT, "cgroup", available))
    run.processes.append(log)
    run.ending = records.Ending(steps / 10, "finished") if is_over else None
    return run


def made_up_window(first_step, last_step, bytes_per_step_by_line, file="/home/ada/project/train.py", source="kept()"):
    frames = [records.Frame("train", file, line, source, True) for line in bytes_per_step_by_line]
    frames.append(records.Frame("ones", "/home/ada/env/site-packages/numpy/core.py", 7, "empty(shape)", False))
    steps = last_step - first_step
    stacks = [
        records.TracedStack((index, len(frames) - 1), (rate * steps // 12,) * 12, rate * steps)
        for index, rate in enumerate(bytes_per_step_by_line.values())
    ]
    return records.HeapWindow(PID, first_step / 10, last_step / 10, tuple(frames), tuple(stacks))


def leaking_run(**window):
    run = made_up_run(lambda step: step * MIB)
    run.windows.append(made_up_window(40, 100, {21: MIB}, **window))
    return run


def with_time_after_the_last_step(run, resident, seconds):
    readings = run.processes[0].readings
    last = dataclasses.replace(readings[-1], at_step=False, heap_bytes=None)
    for tenth in range(1, seconds * 10):
        at_s = last.at_s + tenth / 10
        readings.append(dataclasses.replace(last, at_s=at_s, busy_s=at_s, resident_bytes=BASE + resident(tenth)))
    run.ending = records.Ending(readings[-1].at_s, "finished")
    return run
