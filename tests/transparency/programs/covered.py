"""Measures its own coverage, in two threads."""

import threading

import coverage

from tests.transparency.forcing import same_each_round

kept = []


def branch(number):
    if number > 1:
        return "large"
    return "small"


def measure():
    measuring = coverage.Coverage(data_file=None, include=__file__, config_file=False)
    measuring.start()
    branch(1)
    thread = threading.Thread(target=branch, args=(2,))
    thread.start()
    thread.join()
    measuring.stop()
    return sorted(measuring.get_data().lines(__file__))


same_each_round(kept, measure)
