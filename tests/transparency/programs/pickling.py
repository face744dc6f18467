"""Pickles, copies and inspects the functions that paddlemem wraps."""

import copy
import cProfile
import faulthandler
import os
import pickle
import sys
import threading
import tracemalloc

from tests.transparency.forcing import same_each_round

kept = []


class Tools:
    close = os.close


def round_trip():
    functions = [tracemalloc.start, tracemalloc.stop, sys.setprofile, threading.setprofile, faulthandler.enable]
    functions += [os.close, os.closerange, cProfile.Profile.enable]
    for end in os.pipe():
        Tools().close(end)
    return [
        (each.__name__, bool(each.__doc__), pickle.loads(pickle.dumps(each)) is each, copy.deepcopy(each) is each)
        for each in functions
    ]


same_each_round(kept, round_trip)
