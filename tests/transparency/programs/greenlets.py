"""Patches the standard library with gevent, and runs greenlets."""

import time

import gevent.monkey

from tests.transparency.forcing import same_each_round

kept = []


def run_greenlets():
    greenlets = [gevent.spawn(lambda number=number: time.sleep(0.001) or number) for number in range(3)]
    return [each.get() for each in greenlets]


gevent.monkey.patch_all()
same_each_round(kept, run_greenlets)
