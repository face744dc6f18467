"""Forks, spawns and waits for any child, and leaves a daemon."""

import multiprocessing
import os
import subprocess
import sys
import warnings

from tests.transparency.forcing import same_each_round

kept = []


def wait_for_all():
    if not os.fork():
        os._exit(3 if sys.getswitchinterval() < 0.01 else 4)
    statuses = []
    try:
        while True:
            statuses.append(os.waitstatus_to_exitcode(os.wait()[1]))
    except ChildProcessError:
        return statuses


def be_a_daemon():
    os.setsid()
    os.closerange(3, 4096)
    with open("daemon.log", "w") as log:
        log.write(f"my descriptor is {log.fileno()}")
    os._exit(0)


if __name__ == "__main__":
    warnings.simplefilter("ignore", DeprecationWarning)  # of a fork beside threads, from Python 3.12
    same_each_round(kept, wait_for_all)
    os.waitpid(os.fork() or be_a_daemon(), 0)
    inherited = subprocess.run(["ls", "-l", "/proc/self/fd"], close_fds=False, capture_output=True, text=True).stdout
    # memray opens this one so that it is inherited, which paddlemem can only change a moment later.
    print(sum(not line.endswith("/status") for line in inherited.splitlines()))
    for method in ("fork", "spawn"):
        with multiprocessing.get_context(method).Pool(2) as pool:
            same_each_round(kept, lambda: pool.map(abs, range(-3, 3)))
