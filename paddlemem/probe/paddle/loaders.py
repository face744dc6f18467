"""What the probe does around each batch that a dataset makes, mostly in DataLoader workers."""

import contextlib
import dataclasses
import mmap
from collections.abc import Callable

from paddlemem.core import files
from paddlemem.core.descriptors import close_marked, open_marked, opening_aside
from paddlemem.core.error_boundary import ErrorBoundary
from paddlemem.core.run.crash_files import BatchBegun, as_line, batch_file
from paddlemem.core.run.folder import RunFolder
from paddlemem.core.run.records import Note
from paddlemem.core.run.user_code import UserCode
from paddlemem.core.unpatched import os
from paddlemem.probe.crash.failures import failure_of, whole_numbers
from paddlemem.probe.worker import WorkerProbe
from paddlemem.probe.worker_growth import is_chosen

_MOST_FAILURES = 100
_BATCH_FILE_BYTES = 2**12


class Loaders:
    def __init__(
        self, folder: RunFolder, code: Callable[[], UserCode], probe_for: Callable[[int], WorkerProbe]
    ) -> None:
        """`probe_for` is called once in each worker, with its number."""
        self._folder, self._code, self._probe_for = folder, code, probe_for
        self.boundary = ErrorBoundary("workers", self._note)
        self._local, self._failures, self._worker = folder.local, 0, 0
        self._batch_memory: tuple[int, mmap.mmap | None] = (0, None)  # and the process that it is of
        self._worker_pid: int | None = None
        self._worker_probe: WorkerProbe | None = None

    def batch_starting(self, worker: int, indices: object) -> None:
        """The samples go into memory that the monitor can still read if this worker is killed."""
        if self._batch_memory[0] != os.getpid():
            self._worker, self._batch_memory = worker, (os.getpid(), self._map_batch_file(worker))
        line = as_line(BatchBegun(os.getpid(), whole_numbers(indices)))[:_BATCH_FILE_BYTES]
        if memory := self._batch_memory[1]:
            memory[: len(line)] = line

    def batch_failed(self, error: Exception, in_worker: bool) -> None:
        """At once and to a file of its own, since a worker has no journal and may be ended next."""
        if self._failures < _MOST_FAILURES and files.exists(self._local):
            self._failures += 1
            failure = failure_of(error, self._folder.now_s(), self._code(), in_loader=True)
            failure = dataclasses.replace(failure, worker_of=os.getppid() if in_worker else None)
            self._folder.local_journal(f"loader-{os.getpid()}").write(failure)

    def batch_made(self, worker: int, roots: dict[str, object]) -> None:
        if self._worker_pid != os.getpid():
            self._worker_pid, self._worker_probe = os.getpid(), self._probe_for(worker)
        if self._worker_probe:
            self._worker_probe.batch_made(roots)

    def _map_batch_file(self, worker: int) -> mmap.mmap | None:
        path = batch_file(self._local, os.getppid(), worker)
        with contextlib.suppress(OSError):
            # Written first, since a store into a mapping cannot be refused by a full disk but with SIGBUS.
            files.write_in_place(path, bytes(_BATCH_FILE_BYTES))
            # Python's `mmap` keeps a copy of the descriptor, which has the mark too.
            with opening_aside():
                file = open_marked(path, os.O_RDWR)
                try:
                    return mmap.mmap(file, _BATCH_FILE_BYTES)
                finally:
                    close_marked(file)
        return None

    def _note(self, reason: str, detail: str) -> None:
        """The same fault may come in the workers of every epoch."""
        if is_chosen(self._local, self._worker, reason):
            self._folder.local_journal(f"loader-{os.getpid()}").write(Note(self._folder.now_s(), reason, detail))
