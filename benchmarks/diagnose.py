"""The time and memory of `paddlemem diagnose` on very large logs, beside those of `grep` on the same file.

python benchmarks/diagnose.py
"""

import base64
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

GB = 10**9
CRASH = "Out of memory error on GPU 0. Cannot allocate 2.000000MB memory on GPU 0, available memory is only 1.0MB.\n"
STEP = (
    "[06/12 02:31:04] \x1b[32mINFO\x1b[0m: Epoch: [3] [{0}/99999999] lr: 0.001 loss: 4.{0} max_mem_allocated: 900 MB\n"
)
TRACEBACK = (
    'Traceback (most recent call last):\n  File "data.py", line 9, in load\nIndexError: list index out of range\n'
)


def steps() -> Iterator[str]:
    return ("".join(map(STEP.format, range(start, start + 10_000))) for start in range(0, 10**8, 10_000))


def noise() -> Iterator[str]:
    return iter(lambda: base64.encodebytes(random.randbytes(10**6)).decode(), None)


def repeated(text: str) -> Iterator[str]:
    return iter(lambda: text * (10**6 // len(text)), None)


LOGS = {
    "1 GB of coloured steps": (steps, GB, "utf-8"),
    "The same in UTF-16": (steps, GB // 2, "utf-16"),
    "1 GB of tracebacks": (lambda: repeated(TRACEBACK), GB, "utf-8"),
    "1 GB of random text": (noise, GB, "utf-8"),
    "One line of 100 MB, of one letter": (lambda: repeated("a"), GB // 10, "utf-8"),
    "One line of 100 MB, of near misses": (
        lambda: repeated('step 1 Killed a.b.Error File "x[1; mem 0 '),
        GB // 10,
        "utf-8",
    ),
}


def measure(*command: str | Path) -> tuple[float, float, bytes]:
    started = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    return time.monotonic() - started, usage.ru_maxrss * 1024 / 10**6, output


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "train.log")
        for name, (parts, length, encoding) in LOGS.items():
            with log.open("w", encoding=encoding) as file:
                for part in parts():
                    if (length := length - file.write(part)) <= 0:
                        break
                file.write(CRASH)
            grep_s, _, _ = measure("grep", "-aciE", "out of memory|segmentation", log)
            spent_s, peak_mb, output = measure(sys.executable, "-m", "paddlemem", "diagnose", log, "--json")
            cause = json.loads(output)["cause"]
            print(f"{name}: {spent_s:.1f} s ({spent_s / grep_s:.0f} times grep), {peak_mb:.0f} MB, {cause}", flush=True)


if __name__ == "__main__":
    main()
