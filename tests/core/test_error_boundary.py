import functools
import signal

import pytest

from paddlemem.core.error_boundary import ErrorBoundary


def time_out(*_):
    raise TimeoutError


class Timer:
    def __call__(self, *_):
        raise TimeoutError


@pytest.mark.parametrize("handler", [time_out, functools.partial(time_out, 1), Timer(), Timer().__call__])
def test_an_exception_from_the_users_signal_handler_is_not_taken_for_a_fault(handler):
    boundary, previous = ErrorBoundary("steps", pytest.fail), signal.signal(signal.SIGUSR1, handler)
    try:
        with pytest.raises(TimeoutError):
            boundary.run(signal.raise_signal, signal.SIGUSR1)
    finally:
        signal.signal(signal.SIGUSR1, previous)
    assert boundary.is_on
