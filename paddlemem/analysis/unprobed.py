"""A process that has no probe: one that is watched, a shell script, or a Python that ignores its environment."""

import bisect
from collections.abc import Sequence
from dataclasses import replace

from paddlemem.core.run.gpus import visible_gpus
from paddlemem.core.run.reader import ProcessLog, Run
from paddlemem.core.run.records import DeviceCounters, DeviceFound, Gpu, GpuSample, Reading


def with_unprobed_root(run: Run) -> Run:
    """The monitor's samples stand in for its readings."""
    roots = [(sample.at_s, group) for sample in run.samples for group in sample.groups if group.role == "main"]
    if not roots or any(log.pid == roots[0][1].pid for log in run.processes):
        return run
    log, held = ProcessLog(roots[0][1].pid, "main", None, has_driver_figures=True), _held_on_gpus(run)
    if run.gpus:
        log.devices = {index: DeviceFound(0.0, index, "gpu", run.gpus.choice) for index in held}
    for at_s, root in roots:
        sizes = {index: latest(points, at_s) for index, points in held.items()}
        devices = tuple(DeviceCounters(index, size, size) for index, size in sizes.items() if size)
        # Private memory would fall each time that workers are forked.
        resident_bytes = root.anonymous_bytes or root.private_bytes
        log.readings.append(Reading(at_s, at_s, False, 0, None, 0, 0, resident_bytes, None, None, devices))
    return replace(run, processes=[*run.processes, log])


def unclaimed_gpus(run: Run) -> list[Gpu]:
    """Those in use, where the driver names none of a watched run's pids, as in many containers."""
    if not (run.gpus and _is_watched(run)) or _held_on_gpus(run):
        return []
    visible = [match.gpu for match in visible_gpus(run.gpus.gpus, run.gpus.choice)]
    return [gpu for gpu in visible if any(map(_may_hold_us, run.gpu_samples.get(gpu.uuid, ())))]


def _is_watched(run: Run) -> bool:
    return bool(run.manifest.watched_pid) and not run.manifest.attached_pids


def _may_hold_us(sample: GpuSample) -> bool:
    """A GPU process that has a name is a process that can be seen from here, and so is known not to be ours."""
    is_accounted_for = sample.processes and all(process.name and not process.is_ours for process in sample.processes)
    return bool(sample.used_bytes) and not is_accounted_for


def _held_on_gpus(run: Run) -> dict[int, list[tuple[float, int]]]:
    """By the GPU's place in the list. Other runs leave this to their probes, which know Paddle's own counters."""
    gpus = run.gpus.gpus if run.gpus and _is_watched(run) else ()
    held = {
        index: [
            (sample.at_s, sum(process.used_bytes or 0 for process in sample.processes if process.is_ours))
            for sample in run.gpu_samples.get(gpu.uuid, ())
            if sample.processes is not None
        ]
        for index, gpu in enumerate(gpus)
    }
    return {index: points for index, points in held.items() if any(size for _, size in points)}


def latest(points: Sequence[tuple[float, int]], at_s: float) -> int:
    """A GPU's sample holds until the next."""
    return points[max(bisect.bisect_right(points, at_s, key=lambda point: point[0]) - 1, 0)][1]
