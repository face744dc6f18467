"""Resizes and closes buffers in a second thread, as soon as its own views of them are gone."""

import mmap
import threading

import numpy as np

from tests.transparency.forcing import same_each_round

kept = []


def resize_and_close():
    while not stopping.is_set():
        data, mapped = bytearray(4096), mmap.mmap(-1, 4096)
        views[:] = memoryview(data), np.frombuffer(mapped, "uint8"), np.zeros(8)
        sum(range(2000))
        array = views.pop()
        views.clear()
        try:
            data.extend(b"more")
            mapped.close()
            array.resize(16)
        except (BufferError, ValueError) as error:
            errors.add(repr(error))


views, errors, stopping = [], set(), threading.Event()
many = [{"row": [row]} for row in range(100_000)]
thread = threading.Thread(target=resize_and_close)
thread.start()
same_each_round(kept, lambda: errors)
stopping.set()
thread.join()
