"""Counts, lists and joins all other threads."""

import threading
import time

from tests.transparency.forcing import same_each_round

kept = []


def join_all():
    for number in range(2):
        threading.Thread(target=time.sleep, args=(0.002,), name=f"sleeper-{number}").start()
    for thread in threading.enumerate():
        if thread is not threading.current_thread():
            thread.join()
    return threading.active_count(), [thread.name for thread in threading.enumerate()]


same_each_round(kept, join_all)
