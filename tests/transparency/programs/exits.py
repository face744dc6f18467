"""Ends with an exception, a thread that outlives it, exit handlers and a destructor."""

import atexit
import os
import threading

from tests.transparency.forcing import same_each_round

kept = []


class Pipe:
    def __init__(self):
        self.ends = os.pipe()

    def __del__(self, close=os.close, write=os.write):
        for end in self.ends:
            close(end)
        write(1, b"closed\n")


def outlive():
    threading.main_thread().join()
    print("the thread ends")


def fail():
    raise ValueError("the last step")


pipe = Pipe()
atexit.register(print, "last", flush=True)
atexit.register(print, "first")
same_each_round(kept, lambda: "working")
threading.Thread(target=outlive).start()
fail()
