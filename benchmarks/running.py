"""Runs a benchmark's program in a folder of its own, and looks at its processes from outside."""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from paddlemem.core.errors import PaddlememError
from paddlemem.core.run.codec import decode_record
from paddlemem.core.run.folder import RunFolder
from paddlemem.core.run.records import Cost
from tests.support import started

MB = 10**6
MINUTE_S = 60
TRAINING = Path(__file__).with_name("training.py")
PLANTED_LINE = next(n for n, line in enumerate(TRAINING.read_text().splitlines(), 1) if "planted leak" in line)
PADDLEMEM_RUN = (sys.executable, "-m", "paddlemem", "run", "-o", "output/run")

os.environ.update(OMP_NUM_THREADS="1", PADDLEMEM_LANG="en")
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@dataclass
class Outcome:
    folder: Path
    wall_s: float = 0.0
    monitor_cpu_s: list[tuple[float, float]] = field(default_factory=list)  # by the time since the start
    monitor_bytes: int = 0
    capture_bytes: int = 0

    @property
    def marks(self) -> list[tuple[float, int]]:
        return self.timing["marks"]

    @property
    def timing(self) -> dict:
        return json.loads((self.folder / "timing.json").read_text())

    def steps_per_s(self, from_s: float = 0.0) -> float:
        (first_s, first), *_, (last_s, last) = (mark for mark in self.marks if mark[0] >= from_s)
        return (last - first) / (last_s - first_s)

    def monitor_share(self, from_s: float) -> float:
        (first_s, first), *_, (last_s, last) = (pair for pair in self.monitor_cpu_s[:-3] if pair[0] >= from_s)
        return (last - first) / (last_s - first_s)

    @property
    def written_bytes(self) -> int:
        return size_of(self.folder / "output", "**/*")


def size_of(folder: Path, pattern: str) -> int:
    total_bytes = 0
    for path in folder.glob(pattern):
        with contextlib.suppress(OSError):
            total_bytes += path.stat().st_size if path.is_file() else 0
    return total_bytes


def monitor_of(parent: psutil.Process) -> psutil.Process | None:
    """It is told its owner's pid, and is not always that process's child."""
    commands = ((each, each.info["cmdline"] or []) for each in psutil.process_iter(["cmdline"]))
    return next((each for each, words in commands if {"paddlemem.monitor.loop", str(parent.pid)} <= set(words)), None)


def cpu_s(process: psutil.Process) -> float:
    """With that of the reducers that it has waited for."""
    return sum(process.cpu_times()[:4])


def costs_in(run: Path) -> list[Cost]:
    journal = max(run.glob("probe-*.jsonl"), key=os.path.getsize)
    return [record for line in journal.read_bytes().splitlines() if isinstance(record := decode_record(line), Cost)]


def own_share(costs: list[Cost], from_s: float) -> float:
    """Traced time is counted as if it were all lost."""
    first, last = next(cost for cost in costs if cost.at_s >= from_s), costs[-1]
    return (last.own_s + last.traced_s - first.own_s - first.traced_s) / (last.at_s - first.at_s)


@contextlib.contextmanager
def ran(*command, each_poll=lambda folder: None, poll_s=1.0, env=None):
    with tempfile.TemporaryDirectory() as name, tempfile.TemporaryFile("w+") as log:
        outcome, began, monitor = Outcome(Path(name)), time.monotonic(), None
        (outcome.folder / "output").mkdir()
        with started(*command, cwd=name, stdout=log, stderr=log, env=env) as process:
            while not has_ended(process, poll_s):
                each_poll(outcome.folder)
                with contextlib.suppress(PaddlememError):
                    local = RunFolder.open(outcome.folder / "output/run").local
                    outcome.capture_bytes = max(outcome.capture_bytes, size_of(local, "*.capture"))
                with contextlib.suppress(psutil.Error):
                    if monitor := monitor or monitor_of(psutil.Process(process.pid)):
                        outcome.monitor_cpu_s.append((time.monotonic() - began, cpu_s(monitor)))
                        outcome.monitor_bytes = max(outcome.monitor_bytes, monitor.memory_info().rss)
        outcome.wall_s = time.monotonic() - began
        if process.returncode:
            log.seek(0)
            raise RuntimeError(f"{command} ended with {process.returncode}:\n{log.read()[-3000:]}")
        yield outcome


def has_ended(process: subprocess.Popen, within_s: float) -> bool:
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(within_s)
    return process.returncode is not None


def spread(values, form: str) -> str:
    """The median, and the range."""
    if len(values := list(values)) == 1:
        return f"{values[0]:{form}}"
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"
