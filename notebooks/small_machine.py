"""Two ways to run out of memory on purpose, in seconds and with no harm to the machine. Linux only."""

import contextlib
import os
import resource
import signal
import threading
import time

import psutil

MIB = 2**20


def limit_with_margin(margin_mib):
    """What this kernel uses now, plus a margin, in bytes."""
    return psutil.Process().memory_full_info().pss + margin_mib * MIB


@contextlib.contextmanager
def refusing_above(limit_bytes):
    """As on a machine that is full: an allocation fails."""
    memory, before = psutil.Process().memory_full_info(), resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, (memory.data + limit_bytes - memory.pss, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, before)


@contextlib.contextmanager
def killing_above(limit_bytes):
    """As in a container that is full: this kernel is killed without a word."""
    is_over = threading.Event()

    def watch():
        libraries_bytes = limit_bytes
        while not is_over.is_set():
            memory = psutil.Process().memory_full_info()
            own_bytes = memory.rss - memory.shared
            # The share of libraries jumps when another program ends, which would not fill a container.
            libraries_bytes = min(libraries_bytes, memory.pss - own_bytes)
            if own_bytes + libraries_bytes > limit_bytes:
                os.kill(os.getpid(), signal.SIGKILL)
            time.sleep(0.1)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        is_over.set()
