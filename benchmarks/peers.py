"""Runs a leaking loop alone or under a profiler, and reads which line that ranks first."""

import json
import sys
from collections import Counter
from pathlib import Path

import memray

import paddlemem
from benchmarks.running import MB, PADDLEMEM_RUN, PLANTED_LINE, TRAINING, ran

LEAK_MB_PER_S = 20
PYTHON = sys.executable
# Tools that rank lines by size would otherwise all name `import paddle`.
LAST_IMPORT_LINE = TRAINING.read_text().splitlines().index("import paddle") + 1


def paddlemem_first(output: Path) -> int | None:
    """It counts only with the right verdict and holder."""
    found = paddlemem.load(output / "run").to_dict()
    first = found["suspects"][0] if found["verdict"] == "leak" and found["suspects"] else {}
    return first["kept_at"]["line"] if first.get("holder") == "kept" and first["kept_at"] else None


def memray_first(output: Path) -> int | None:
    lines = Counter()
    with memray.FileReader(output / "capture.bin") as reader:
        for record in reader.get_high_watermark_allocation_records():
            own = (line for _, file, line in record.stack_trace() if file == str(TRAINING))
            lines[next(own, None)] += record.size
    return next(line for line, _ in lines.most_common() if line and line > LAST_IMPORT_LINE)


def scalene_first(output: Path) -> int | None:
    lines = json.loads((output / "scalene.json").read_text())["files"][str(TRAINING)]["lines"]
    return max((line for line in lines if line["lineno"] > LAST_IMPORT_LINE), key=lambda line: line["n_peak_mb"])[
        "lineno"
    ]


def paddle_profiler_first(output: Path) -> int | None:
    """It has no ranking of lines, so any mention would count."""
    mention = f"{TRAINING.name}:{PLANTED_LINE}".encode()
    return PLANTED_LINE if any(mention in trace.read_bytes() for trace in output.iterdir()) else None


# What comes before the script, between it and its arguments, and after those; and the line that is ranked first.
TOOLS = {
    "alone": ([PYTHON], [], [], lambda _: None),
    "paddlemem": (PADDLEMEM_RUN, [], [], paddlemem_first),
    "memray": ([PYTHON, "-m", "memray", "run", "-o", "output/capture.bin"], [], [], memray_first),
    "Scalene": ([PYTHON, "-m", "scalene", "run", "-o", "output/scalene.json"], ["---"], [], scalene_first),
    "paddle.profiler": ([PYTHON], [], ["--paddle-profiler"], paddle_profiler_first),
}


def measure(tool: str, workload: str, seconds: float, *options: str) -> dict[str, float] | None:
    before, between, after, first_line = TOOLS[tool]
    try:
        with ran(*before, TRAINING, *between, workload, seconds, LEAK_MB_PER_S, *after, *options) as outcome:
            return {
                "rate": outcome.steps_per_s(),
                "outside_s": outcome.wall_s - outcome.marks[-1][0],
                "written": outcome.written_bytes / MB,
                "longest_ms": 1000 * outcome.timing["longest_step_s"],
                "named": first_line(outcome.folder / "output") == PLANTED_LINE,
            }
    except RuntimeError as failure:
        if tool in ("alone", "paddlemem"):
            raise
        print(failure, file=sys.stderr)
        return None
