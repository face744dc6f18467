"""Waits for blocked signals, raises from a handler, and dies of a signal."""

import functools
import os
import signal
import time

from tests.transparency.forcing import same_each_round

kept = []


def collect():
    numbers = [signal.SIGUSR1, signal.SIGUSR2, signal.SIGHUP, signal.SIGRTMIN]
    before = signal.pthread_sigmask(signal.SIG_BLOCK, numbers)
    for number in numbers:
        os.kill(os.getpid(), number)
    time.sleep(0.002)
    found = sorted(signal.sigwait(numbers) for _ in numbers)
    signal.pthread_sigmask(signal.SIG_SETMASK, before)
    return before, found


def give_up(reason, *_):
    raise TimeoutError(reason)


def time_out():
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.002)
        time.sleep(60)
    except TimeoutError as error:
        return error


signal.signal(signal.SIGALRM, functools.partial(give_up, "late"))
same_each_round(kept, lambda: (collect(), time_out()))
os.kill(os.getpid(), signal.SIGUSR1)
