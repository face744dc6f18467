"""A day of 5 million steps, made up and sent through the real writers: the folder, the report and the live view.

python -m benchmarks.day [hours]
"""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from paddlemem.analysis.analyse import analyse
from paddlemem.core.run.folder import RunFolder
from paddlemem.core.run.reader import LIVE_DETAIL, RunReader, read_run
from paddlemem.render.cell_output import render_cell_output
from tests.core.run.long_run import SPIKE_BYTES, LongRun

REPORT = "import re, sys, paddlemem; paddlemem.load(sys.argv[1]).save_html(sys.argv[2]); " + (
    "print(re.search(r'VmHWM:\\s+(\\d+)', open('/proc/self/status').read())[1])"
)


def update_s(reader: RunReader) -> float:
    costs_s = []
    for _ in range(7):
        started = time.process_time()
        render_cell_output(analyse(reader.read()), "en", None)
        costs_s.append(time.process_time() - started)
    return min(costs_s)


def main(hours: float) -> None:
    length_s, chance = hours * 3600, random.Random(0)
    spikes_s = [(index + chance.uniform(0.2, 0.8)) * length_s / 200 for index in range(200)]
    with tempfile.TemporaryDirectory() as parent:
        run = LongRun(Path(parent, "run"), steps_per_s=5e6 / 86_400, leak_bytes_per_s=300_000, spikes_s=spikes_s)
        reader, first_s = RunReader(run.folder, LIVE_DETAIL), None
        for until_s in [until_s for until_s in (60, 600, 3600, 6 * 3600) if until_s < length_s] + [length_s]:
            run.go_on(until_s)
            live, cost_s = reader.read(), update_s(reader)
            first_s = first_s or cost_s
            records = len(live.samples) + len(live.processes[0].readings)
            print(
                f"update at {until_s / 60:4.0f} min: {cost_s * 1000:.0f} ms, {cost_s / first_s:.2f}x, {records} records"
            )
        run.finish()
        folder_bytes = sum(path.stat().st_size for path in run.folder.path.iterdir())
        report, started = Path(parent, "report.html"), time.monotonic()
        peak_kib = int(subprocess.check_output([sys.executable, "-c", REPORT, run.folder.path, report]))
        took_s, size_mb = time.monotonic() - started, report.stat().st_size / 1e6
        print(f"report: {size_mb:.1f} MB, built in {took_s:.1f} s with {peak_kib * 1024 / 1e6:.0f} MB of memory")
        findings = analyse(read_run(RunFolder.open(run.folder.path)), chart_points=3000)
        line = findings.timeline.panels[0].lines[0]
        points = zip(line.times_s, line.values_bytes, strict=True)
        high_s = [at_s for at_s, size in points if size > run.floor_bytes(at_s) + SPIKE_BYTES]
        drawn = sum(any(abs(at_s - spike_s) < 1 for at_s in high_s) for spike_s in spikes_s)
        print(f"folder: {folder_bytes / 1e6:.1f} MB and the report; {findings.steps:,} steps; {findings.verdict}")
        print(f"half-second spikes in the report's chart: {drawn} of {len(spikes_s)}")


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 24)
