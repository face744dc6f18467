"""Closes every descriptor in both usual ways, and then opens files of its own."""

import contextlib
import os

from tests.transparency.forcing import same_each_round

kept = []


def close_one_by_one():
    closed = []
    for number in range(3, 2048):
        with contextlib.suppress(OSError):
            os.close(number)
            closed.append(number)
    return closed


def reopen():
    os.closerange(3, 4096)
    closed = close_one_by_one()
    files = [open(f"data-{number}", "r+b", buffering=0) for number in range(16)]  # noqa: SIM115
    growing = [bytes(size) for size in range(600, 3000)]  # so that memray has to extend its file
    contents = {file.read() for file in files}
    for file in files:
        file.close()
    return contents, len(growing), closed


for number in range(16):
    with open(f"data-{number}", "wb") as file:
        file.write(b"0123456789")
same_each_round(kept, reopen)
