"""paddlemem's own threads in the user's process, and the signals that are meant for the user's."""

import contextlib
import queue
import signal
import threading
from collections.abc import Callable, Iterator


def leave_signals_to_other_threads() -> None:
    """An interrupt must wake the user's thread, and a file-size limit must fail our write, not kill the process."""
    if hasattr(signal, "pthread_sigmask"):
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGALRM, signal.SIGXFSZ})


@contextlib.contextmanager
def deferring_interrupts() -> Iterator[None]:
    """Making many objects starts the collector, and an interrupt that lands in one of its callbacks is lost."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    caught: list[int] = []
    signal.signal(signal.SIGINT, lambda number, _: caught.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if caught:
            raise KeyboardInterrupt


class HelperThread:
    """memray cuts the outer frames from stacks, and is wedged by an interrupt, when the user's thread switches it."""

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[tuple[Callable[[], object], threading.Lock] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name="paddlemem-tracker", daemon=True)
        self._thread.start()

    def is_current(self) -> bool:
        return threading.get_ident() == self._thread.ident

    def run(self, job: Callable[[], object]) -> None:
        """Waits for the job. If the wait is interrupted, the job still finishes."""
        done = threading.Lock()
        done.acquire()
        self._jobs.put((job, done))
        while self._thread.is_alive() and not done.acquire(timeout=0.1):
            pass

    def stop(self) -> None:
        self._jobs.put(None)
        self._thread.join()

    def _serve(self) -> None:
        leave_signals_to_other_threads()
        for job, done in iter(self._jobs.get, None):
            job()
            done.release()
