"""Opens many files in a thread under the usual limit, and copies descriptors to numbers of its own choice."""

import os
import resource
import threading

from tests.transparency.forcing import same_each_round

kept = []


def open_many():
    while not stopping.is_set():
        try:
            numbers = [os.open(os.devnull, os.O_RDONLY) for _ in range(200)]
        except OSError as error:
            errors.add(error.strerror)
            return
        for number in numbers:
            os.close(number)


def copy_to_each():
    with open("data", "w+b", buffering=0) as file:
        for number in range(file.fileno() + 16, file.fileno() + 64):
            os.dup2(file.fileno(), number)
        growing = [bytes(size) for size in range(600, 3000)]  # so that memray has to extend its file
        os.closerange(file.fileno() + 16, file.fileno() + 64)
        return file.read(), len(growing)


resource.setrlimit(resource.RLIMIT_NOFILE, (1024, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
errors, stopping = set(), threading.Event()
thread = threading.Thread(target=open_many)
thread.start()
same_each_round(kept, lambda: errors)
stopping.set()
thread.join()
same_each_round(kept, copy_to_each)
