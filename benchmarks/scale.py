"""A leaking job at a usual size and at about ten times that. `benchmarks.cells` has the 200 cells.

python -m benchmarks.scale [workers | ranks | "loading ranks" | objects | layers ...]

A loading rank has 8 workers.
"""

import sys
from pathlib import Path

import paddlemem
from benchmarks.running import MB, PADDLEMEM_RUN, ran

SIZES = {"workers": (6, 64), "ranks": (1, 8), "loading ranks": (1, 8), "objects": (10**6, 10**7), "layers": (500, 5000)}
JOB = Path(__file__).with_name("scaled_job.py")
SECONDS, STEADY_FROM_END_S = 65, 18


def main(kinds: list[str]) -> None:
    print(
        "| Job | In paddlemem, s | Monitor, steady | Monitor, MB | Captures, MB | Folder, MB | Found |\n"
        + "|---" * 7
        + "|"
    )
    for what in kinds:
        for size in SIZES[what]:
            with ran(*PADDLEMEM_RUN, JOB, what, size, SECONDS) as outcome:
                found = paddlemem.load(outcome.folder / "output/run").to_dict()
                cells = [
                    f"{size:,} {what}",
                    f"{found['cost']['own_s']:.1f}",
                    f"{outcome.monitor_share(found['duration_s'] - STEADY_FROM_END_S):.1%}",
                    *(f"{n / MB:.0f}" for n in (outcome.monitor_bytes, outcome.capture_bytes, outcome.written_bytes)),
                    " ".join([found["verdict"], *(str(row["holder"]) for row in found["suspects"])]),
                ]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or list(SIZES))
