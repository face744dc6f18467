"""A device's counter that has gone below zero has lost counts, as on Paddle 2 when a native thread ends."""

from dataclasses import replace

from paddlemem.analysis.devices.usage import devices_of
from paddlemem.analysis.unprobed import latest
from paddlemem.core.run.reader import ProcessLog, Run
from paddlemem.core.run.records import DeviceCounters, Note


def with_usable_counters(run: Run) -> Run:
    """The driver's figure for the process stands in for such a counter, where there is one."""
    processes = [_with_driver_figures(log, run) if _has_lost_counts(log) else log for log in run.processes]
    if not any(log.has_driver_figures for log in processes):
        return run
    return replace(run, processes=processes, notes=[*run.notes, Note(0, "counter_unusable")])


def has_unjudged_device(run: Run) -> bool:
    probed = (log for log in run.processes if log.python)
    return any(log.has_driver_figures and not any(r.devices for r in log.readings) for log in probed)


def _has_lost_counts(log: ProcessLog) -> bool:
    return any(device.allocated_bytes < 0 for reading in log.readings for device in reading.devices)


def _with_driver_figures(log: ProcessLog, run: Run) -> ProcessLog:
    held = {
        user.index: [
            (sample.at_s, process.used_bytes)
            for sample in device.samples
            for process in sample.processes or ()
            if process.pid == log.pid and process.is_ours and process.used_bytes
        ]
        for device in devices_of(run)
        for user in device.users
        if user.log is log
    }

    def counters(at_s: float) -> tuple[DeviceCounters, ...]:
        sizes = {index: latest(points, at_s) for index, points in held.items() if points}
        return tuple(DeviceCounters(index, size, size) for index, size in sizes.items())

    readings = [replace(r, devices=counters(r.at_s)) if r.devices else r for r in log.readings]
    return replace(log, readings=readings, op_windows=[], has_driver_figures=True)
