"""What the probe does around each batch that a dataset makes, mostly in DataLoader workers."""

import contextlib
import dataclasses
import os
from collections.abc import Callable

from paddlemem.probe.dying.failures import failure_of, whole_numbers
from paddlemem.probe.worker import WorkerProbe
from paddlemem.run.code import UserCode
from paddlemem.run.folder import RunFolder
from paddlemem.run.remains import BatchBegun, batch_file, overwrite

_MOST_FAILURES = 100


class Loaders:
    def __init__(
        self, folder: RunFolder, code: Callable[[], UserCode], probe_for: Callable[[int], WorkerProbe | None]
    ) -> None:
        """`probe_for` is called once in each worker, with its number."""
        self._folder, self._code, self._probe_for = folder, code, probe_for
        self._failures = 0
        self._worker_pid: int | None = None
        self._worker_probe: WorkerProbe | None = None

    def batch_starting(self, worker: int, indices: object) -> None:
        with contextlib.suppress(OSError):
            begun = BatchBegun(os.getpid(), whole_numbers(indices))
            overwrite(batch_file(self._folder.scratch, os.getppid(), worker), begun)

    def batch_failed(self, error: Exception, in_worker: bool) -> None:
        """At once and to a file of its own, since a worker has no journal and may be ended next."""
        if self._failures < _MOST_FAILURES and self._folder.scratch.is_dir():
            self._failures += 1
            failure = failure_of(error, self._folder.now_s(), self._code(), in_loader=True)
            failure = dataclasses.replace(failure, worker_of=os.getppid() if in_worker else None)
            self._folder.journal(f"loader-{os.getpid()}").write(failure)

    def batch_made(self, worker: int, roots: dict[str, object]) -> None:
        if self._worker_pid != os.getpid():
            self._worker_pid, self._worker_probe = os.getpid(), self._probe_for(worker)
        if self._worker_probe:
            self._worker_probe.batch_made(roots)
