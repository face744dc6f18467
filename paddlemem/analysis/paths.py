"""Shortens a run's paths to what the user would type."""

import functools
import re
from dataclasses import replace
from pathlib import PurePath
from typing import TypeVar

from paddlemem.core.run.reader import Run
from paddlemem.core.run.records import Failure, Frame, HeapWindow, Holder, OpWindow, ThreadStack

W = TypeVar("W", HeapWindow, OpWindow, Failure, ThreadStack)

_LIBRARY_PREFIX = re.compile(r"^.*[/\\](?:site-packages|dist-packages|external-libraries|lib/python3\.\d+|Lib)[/\\]")


def with_short_paths(run: Run) -> Run:
    directory = PurePath(run.manifest.directory)
    return replace(
        run,
        windows=[_with_frames(window, directory) for window in run.windows],
        processes=[
            replace(
                log,
                holders={number: _holder(holder, directory) for number, holder in log.holders.items()},
                op_windows=[_with_frames(window, directory) for window in log.op_windows],
            )
            for log in run.processes
        ],
        failures=[_with_frames(failure, directory) for failure in run.failures],
        crash_dumps={
            pid: replace(dump, threads=tuple(_with_frames(thread, directory) for thread in dump.threads))
            for pid, dump in run.crash_dumps.items()
        },
    )


def _with_frames(window: W, directory: PurePath) -> W:
    return replace(window, frames=tuple(_frame(frame, directory) for frame in window.frames))


def _holder(holder: Holder, directory: PurePath) -> Holder:
    store_sites = tuple(
        replace(
            site,
            frame=_frame(site.frame, directory),
            library_frame=site.library_frame and _frame(site.library_frame, directory),
            callers=tuple(_frame(frame, directory) for frame in site.callers),
        )
        for site in holder.store_sites
    )
    return replace(holder, store_sites=store_sites)


@functools.lru_cache(maxsize=2**14)
def _frame(frame: Frame, directory: PurePath) -> Frame:
    path = PurePath(frame.file if frame.is_user_code else _LIBRARY_PREFIX.sub("", frame.file))
    # Relative to the root, or to /home, a path would only lose its first slash.
    if path.is_relative_to(directory) and (len(directory.parts) > 2 or path.parent == directory):
        path = path.relative_to(directory)
    return replace(frame, file=path.as_posix())
