"""The table of docs/performance.md: each cost beside its target, and beside memray, Scalene and paddle.profiler.

python -m benchmarks.targets [--rounds N] [--loops A,B] [--libraries FOLDER] [PART ...]

The parts are short, cells, pauses, late, healthy, detection, long and growth. All of them take 70 to 90 minutes.
"""

import argparse
import json
import os
import random
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import paddlemem
from benchmarks import cells, day, peers, scale
from benchmarks.running import MB, MINUTE_S, PADDLEMEM_RUN, PLANTED_LINE, TRAINING, costs_in, own_share, ran, spread
from benchmarks.unseen.__main__ import libraries_for

COLUMNS = ("paddlemem", "memray", "Scalene", "paddle.profiler")
LATE_S = 70


def row(what: str, target: object, *figures: str) -> None:
    print("|", " | ".join([what, str(target), *figures, *[""] * (len(COLUMNS) - len(figures))]), "|", flush=True)


def short(given: argparse.Namespace) -> None:
    """One tool after another, in a new order each round."""
    chance = random.Random(0)
    for workload in given.loops:
        rounds = [
            {tool: peers.measure(tool, workload, 15) for tool in chance.sample(list(peers.TOOLS), len(peers.TOOLS))}
            for _ in range(given.rounds)
        ]
        pairs = [[(each[tool], each["alone"]) for each in rounds if each[tool]] for tool in COLUMNS]

        def figures(figure, form, pairs=pairs):
            return [spread((figure(*pair) for pair in found), form) if found else "failed" for found in pairs]

        step_ms = statistics.median(1000 / each["alone"]["rate"] for each in rounds)
        what = f"Throughput of 15 leaking seconds, {workload} with steps of {step_ms:.2g} ms"
        row(what, 0.92, *figures(lambda its, alone: its["rate"] / alone["rate"], ".2f"))
        row(
            "… planted line first", "", *(f"{sum(its['named'] for its, _ in found)} of {len(found)}" for found in pairs)
        )
        if workload == "mlp":
            row("… added at start and end, s", "", *figures(lambda a, b: a["outside_s"] - b["outside_s"], ".1f"))
            row("… longest step, ms", "", *figures(lambda its, _: its["longest_ms"], ".0f"))
            row("… written, MB", "", *figures(lambda its, _: its["written"], ".1f"))
            row(
                "… longest step with no profiler, ms",
                "",
                spread((each["alone"]["longest_ms"] for each in rounds), ".0f"),
            )
            unheld = (
                peers.measure("paddlemem", workload, 15, "--unheld")["rate"] / each["alone"]["rate"] for each in rounds
            )
            row("… throughput if no variable holds the leak", "", spread(unheld, ".2f"))


def in_cells(given: argparse.Namespace) -> None:
    for what, workload, leak_mb_per_s in (("healthy", "mlp", 0), ("leaking", "mlp", 5), ("leaking", "transformer", 5)):
        found = [cells.ten_second_cell(workload, leak_mb_per_s) for _ in range(given.rounds)]
        row(f"Time added to a {what} ten-second cell, {workload}, s", 1, spread((f["added_s"] for f in found), ".1f"))
    row("… memory added to the kernel, MB", "", spread((each["added_mb"] for each in found), ".0f"))
    row("`%load_ext paddlemem`, s", "", spread((each["load_s"] for each in found), ".2f"))
    first, second = zip(*(cells.empty_cells_s() for _ in range(given.rounds)), strict=True)
    row("Time added to an empty cell, the first time, s", "", spread(first, ".2f"))
    row("… the second time, s", 0.3, spread(second, ".2f"))


def pauses(given: argparse.Namespace) -> None:
    for what, target, options in (
        ("Longest step with 1 million live objects, ms", 100, ("--objects", 10**6)),
        ("… with 10 million, ms", 250, ("--objects", 10**7)),
        ("… with 1 million, and a leak that no variable holds, ms", 100, ("--objects", 10**6, "--unheld")),
    ):
        longest_ms = []
        for _ in range(given.rounds):
            with ran(*PADDLEMEM_RUN, TRAINING, "mlp", 8, 20, *options) as outcome:
                longest_ms.append(1000 * outcome.timing["longest_step_s"])
        row(what, target, spread(longest_ms, ".0f"))


def late(given: argparse.Namespace) -> None:
    """From the first leaked byte until the live view names the holder, and until it says "leak"."""
    delays_s = defaultdict(list)
    for _ in range(given.rounds):
        seen_s = {}

        def look(folder: Path, seen_s: dict = seen_s) -> None:
            if (path := folder / "output/run/summary.json").exists():
                summary = json.loads(path.read_bytes())["en"]
                for seen in (summary["state"], *(suspect["holder"] for suspect in summary["suspects"])):
                    seen_s.setdefault(seen, time.monotonic())

        loop = ("transformer", LATE_S + 20, 20, "--leak-from", LATE_S)
        with ran(*PADDLEMEM_RUN, TRAINING, *loop, each_poll=look, poll_s=0.25) as outcome:
            for seen in ("leak", "kept"):
                delays_s[seen].append(seen_s.get(seen, float("inf")) - outcome.timing["started_s"] - LATE_S)
    row(
        f"From the start of a leak of 20 MB a second, after {LATE_S} s, to the verdict, s",
        15,
        spread(delays_s["leak"], ".0f"),
    )
    row('… to "Growing", with the holder, s', "", spread(delays_s["kept"], ".0f"))


def beside_twin(what: str, target: float, rounds: int, *command, from_s=0.0, line=None, env=None) -> None:
    """Both run at once, since the machine's speed drifts by more than these targets allow.

    Each has one core for all of its processes, so the monitor takes its time from the profiled run alone.
    """

    def alone(core: int):
        with ran("taskset", "-c", core, sys.executable, *command, env=env) as outcome:
            return outcome.steps_per_s(from_s), outcome.steps_per_s()

    ratios, whole_ratios, shares, report_mb, right = [], [], [], [], 0
    cores = sorted(os.sched_getaffinity(0))[:2]
    for _ in range(rounds):
        cores.reverse()
        with ThreadPoolExecutor() as threads:
            twin = threads.submit(alone, cores[0])
            with ran("taskset", "-c", cores[1], *PADDLEMEM_RUN, *command, env=env) as outcome:
                run = outcome.folder / "output/run"
                ratios.append(outcome.steps_per_s(from_s) / twin.result()[0])
                whole_ratios.append(outcome.steps_per_s() / twin.result()[1])
                shares.append(1 - own_share(costs_in(run), from_s))
                report_mb.append((run / "report.html").stat().st_size / MB)
                is_stable = paddlemem.load(run).to_dict()["verdict"] == "stable"
                right += peers.paddlemem_first(run.parent) == line if line else is_stable
    row(f"{what}, on one core with the monitor", target, spread(ratios, ".3f"))
    row("… by paddlemem's own timing, without the monitor", "", spread(shares, ".3f"))
    if from_s:
        row("… from the start", "", spread(whole_ratios, ".3f"))
    row("… right answers", "", f"{right} of {rounds}")
    row("… report, MB", 1.5, spread(report_mb, ".2f"))


def healthy(given: argparse.Namespace) -> None:
    what = "Throughput of a healthy run after its first minute, mlp"
    beside_twin(what, 0.99, given.rounds, TRAINING, "mlp", 100, 0, from_s=MINUTE_S)


def detection(given: argparse.Namespace) -> None:
    env = os.environ | libraries_for(TRAINING.parent / "unseen/suites/detection.py", given.libraries)
    what = "Throughput of two healthy minutes of PaddleDetection"
    beside_twin(what, 0.98, given.rounds, TRAINING.with_name("detection_job.py"), env=env)


def long(given: argparse.Namespace) -> None:
    what = "Throughput of a ten-minute leaking run, conv"
    beside_twin(what, 0.99, given.rounds, TRAINING, "conv", 10 * MINUTE_S, 1, line=PLANTED_LINE)


def growth(_: argparse.Namespace) -> None:
    for hours in (24, 240):
        print(f"\n{hours} hours", flush=True)
        day.main(hours)
    print()
    scale.main(["loading ranks"])


def main() -> None:
    parts = {
        part.__name__.removeprefix("in_"): part
        for part in (short, in_cells, pauses, late, healthy, detection, long, growth)
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--loops", type=lambda names: names.split(","), default="mlp,conv,transformer", help="for short"
    )
    parser.add_argument("--libraries", type=lambda path: Path(path).resolve(), help="keeps PaddleDetection's there")
    given = parser.parse_args()
    if unknown := set(given.parts) - set(parts):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    row("What", "Target", *COLUMNS)
    print("|---" * (2 + len(COLUMNS)) + "|")
    with tempfile.TemporaryDirectory() as folder:
        given.libraries = given.libraries or Path(folder)
        for name in given.parts or parts:
            parts[name](given)


if __name__ == "__main__":
    main()
