"""How a run's paths are shown, and what is left out of a shared report."""

import functools
import re
from dataclasses import replace
from pathlib import PurePath
from typing import TypeVar

from paddlemem.core.run.reader import Run
from paddlemem.core.run.records import (
    Failure,
    Frame,
    GpuSample,
    HeapWindow,
    Holder,
    LargestHolders,
    OpWindow,
    ThreadStack,
)

W = TypeVar("W", HeapWindow, OpWindow, Failure, ThreadStack)

_PATH_AS_KEY = re.compile(r'\["[^"]*[/\\][^"]*"\]')
_LIBRARY_PREFIX = re.compile(r"^.*[/\\](?:site-packages|dist-packages|external-libraries|lib/python3\.\d+|Lib)[/\\]")


def presentable(run: Run, share: bool) -> Run:
    """Shortens paths. To share, also drops sources, arguments, error texts, other folders and process names."""
    directory = PurePath(run.manifest.directory)
    windows = [_with_frames(window, directory, share) for window in run.windows]
    processes = [
        replace(
            log,
            holders={number: _holder(holder, directory, share) for number, holder in log.holders.items()},
            largest=log.largest and _largest(log.largest, directory, share),
            op_windows=[_with_frames(window, directory, share) for window in log.op_windows],
        )
        for log in run.processes
    ]
    run = replace(
        run,
        folder=PurePath(run.folder).name if share else run.folder,
        failures=[_with_frames(failure, directory, share) for failure in run.failures],
        crash_dumps={
            pid: replace(dump, threads=tuple(_with_frames(thread, directory, share) for thread in dump.threads))
            for pid, dump in run.crash_dumps.items()
        },
    )
    if not share:
        return replace(run, windows=windows, processes=processes)
    return replace(
        run,
        windows=windows,
        processes=processes,
        manifest=replace(run.manifest, command=(), directory="", machine=None),
        notes=[replace(note, detail="") for note in run.notes],
        gpu_samples={uuid: list(map(_without_names, samples)) for uuid, samples in run.gpu_samples.items()},
    )


def _with_frames(window: W, directory: PurePath, share: bool) -> W:
    return replace(window, frames=tuple(_frame(frame, directory, share) for frame in window.frames))


def _largest(largest: LargestHolders, directory: PurePath, share: bool) -> LargestHolders:
    return replace(largest, holders=tuple((_holder(each, directory, share), size) for each, size in largest.holders))


def _without_names(sample: GpuSample) -> GpuSample:
    return replace(
        sample, processes=sample.processes and tuple(replace(process, name=None) for process in sample.processes)
    )


def _holder(holder: Holder, directory: PurePath, share: bool) -> Holder:
    store_sites = tuple(
        replace(
            site,
            frame=_frame(site.frame, directory, share),
            library_frame=site.library_frame and _frame(site.library_frame, directory, share),
            callers=tuple(_frame(frame, directory, share) for frame in site.callers),
        )
        for site in holder.store_sites
    )
    return replace(holder, store_sites=store_sites, path=_PATH_AS_KEY.sub("[*]", holder.path) if share else holder.path)


@functools.lru_cache(maxsize=2**14)
def _frame(frame: Frame, directory: PurePath, share: bool) -> Frame:
    path = PurePath(frame.file if frame.is_user_code else _LIBRARY_PREFIX.sub("", frame.file))
    # From the root, or from /home, the relative path would still name the home folder.
    if path.is_relative_to(directory) and len(directory.parts) > 2:
        path = path.relative_to(directory)
    elif path.parent == directory or (share and (path.is_absolute() or ".." in path.parts)):
        path = PurePath(path.name)
    return replace(frame, file=path.as_posix(), source=None if share else frame.source)
