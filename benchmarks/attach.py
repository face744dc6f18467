"""What attaching costs a service under load, and what many attaches leave in it. `python -m benchmarks.attach`"""

import argparse
import itertools
import os
import tempfile
import time
from pathlib import Path

from paddlemem.core.run.folder import RunFolder
from paddlemem.core.run.reader import read_run
from tests.service.running import Load, Service, copy_programs, export_model, serving
from tests.support import MIB, PADDLEMEM, report, succeed, use_test_settings

CASES = (("flask", "all"), ("fastapi", "all"), ("gunicorn", "all"), ("flask", "16"), ("gunicorn", "16"))
_PLAIN_S = 10


def attach(service: Service, folder: str, seconds: float) -> None:
    succeed(*PADDLEMEM, "attach", service.process.pid, "-o", folder, "--duration", seconds)


def cost(server: str, keep: str, seconds: float) -> None:
    folder = f"{server}-{keep}"
    with serving(server, KEEP=keep) as service, Load(service, pause_s=0, most_requests=40_000) as load:
        time.sleep(_PLAIN_S / 2)
        edges_s = [time.monotonic()]
        for part in range(3):
            attach(service, folder, seconds) if part == 1 else time.sleep(_PLAIN_S)
            edges_s.append(time.monotonic())
    figures = []
    for start_s, end_s in itertools.pairwise(edges_s):
        lengths_s = [length_s for at_s, length_s in load.times if start_s <= at_s < end_s]
        figures.append((len(lengths_s) / (end_s - start_s), max(lengths_s)))
    (plain, _), found = figures[0], report(folder)
    cells = [f"{rate / plain:.2f} ({rate:.0f}/s), slowest {slowest_s:.2f} s" for rate, slowest_s in figures]
    lines = [(row["holder"], row["kept_at"], row["allocated_at"]) for row in found["suspects"]]
    print(f"{server}, keeping {keep}: before {cells[0]}; attached {cells[1]}; after {cells[2]}")
    print(f"  {len(load.faults)} of {len(load.times)} failed. {found['summary']} {lines} {found['notes']}", flush=True)


def cycles(server: str, count: int) -> None:
    def measure(service: Service) -> str:
        worker = Service([service.process, *service.process.children()][-1], service.port)
        memory, (threads, descriptors) = worker.process.memory_info(), worker.resources()
        return f"{threads} threads, {descriptors} descriptors, {(memory.rss - memory.shared) / MIB:.1f} MiB"

    with serving(server, KEEP="16") as service:
        # Each thread's arena keeps a request's working memory, so they are all filled first, as a real burst does.
        with Load(service, clients=16):
            time.sleep(_PLAIN_S)
        state, faults = service.get("/state"), []
        print(f"before: {measure(service)}", flush=True)
        for cycle in range(1, count + 1):
            with Load(service) as load:
                attach(service, f"cycle-{cycle}", 2)
            faults += load.faults + report(f"cycle-{cycle}")["notes"]
            if cycle in (1, 10, count // 2, count):
                readings = read_run(RunFolder.open(f"cycle-{cycle}")).processes[0].readings
                heap_mib = min(each.heap_bytes for each in readings if each.heap_bytes) / MIB
                print(f"after {cycle}: {measure(service)}, of which {heap_mib:.1f} in use on the heap", flush=True)
        print(f"faults and notes: {faults}; same hooks, paths and threads: {service.get('/state') == state}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=40, help="of each attach whose cost is measured; 0 for none")
    parser.add_argument("--cycles", type=int, default=100)
    parser.add_argument("--server", choices=("flask", "gunicorn-1"), default="flask", help="for the cycles")
    arguments = parser.parse_args()
    use_test_settings()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("model").mkdir()
        export_model("model")
        copy_programs("model")
        for server, keep in CASES if arguments.seconds else ():
            cost(server, keep, arguments.seconds)
        if arguments.cycles:
            cycles(arguments.server, arguments.cycles)


if __name__ == "__main__":
    main()
