"""Runs real suites under paddlemem, each in an environment of its own: healthy, and with a planted leak.

python -m benchmarks.suites FOLDER [NAME...]

The environments and the runs are left in FOLDER. PaddleSeg's OpenCV needs the system's libGL and libglib.
"""

import sys
import time
from dataclasses import dataclass
from pathlib import Path

import paddlemem
from benchmarks import running  # noqa: F401 - it sets the threads and the language
from tests.installed.environments import CHECKOUT, Environments, install
from tests.support import line_of, succeed

PADDLE = ("paddlepaddle==3.3.1", "setuptools")
TRAINING = ("data", "forward", "backward", "optimizer", "evaluation", "checkpoint")


@dataclass(frozen=True)
class Suite:
    requirements: tuple[str, ...]
    steps: int  # for about three minutes
    phases: tuple[str, ...]
    steps_between_evaluations: int | None = None
    closing_evaluations: int = 0
    allocates: str = "# planted"  # a part of that line


SUITES = {
    "model_fit": Suite((), 1500, TRAINING, 50),
    # It ends with `paddle.flops`, which evaluates the model once more.
    "seg_trainer": Suite(("paddleseg==2.8.0", "numpy==1.26.4", "opencv-python==4.5.5.64"), 1200, TRAINING, 100, 1),
    "predictor": Suite((), 12_000, ("forward", "checkpoint"), allocates="copy_to_cpu"),
    "nlp_trainer": Suite(
        ("paddlenlp==3.0.0b4", "aistudio-sdk==0.2.6", "datasets==3.6.0", "numpy==1.26.4", "pyarrow==17.0.0", "pip"),
        900,
        TRAINING,
        100,
    ),
}
# Keeps the largest leak near 1 GB.
LEAKING_SHARE = 1 / 3


def faults_of(found, shown_live, suite, steps, script, leaks):
    code = script.read_text()
    planted = leaks and {"file": script.name, "line": line_of("# planted", code)}
    phases, first = found["phases"], next(iter(found["suspects"]), {})
    evaluations = steps // suite.steps_between_evaluations if suite.steps_between_evaluations else 0
    checks = {
        "steps": found["steps"] == steps,
        "phases": set(phases) == set(suite.phases),
        "evaluations": phases.get("evaluation", {"count": 0})["count"] == evaluations + suite.closing_evaluations,
        "verdict": found["verdict"] == ("leak" if planted else "stable"),
        "live verdict": planted or "paddlemem: Leaking" not in shown_live,
        "first row": not planted or first.get("kept_at") == planted,
        "allocating line": not planted
        or first.get("allocated_at") == planted | {"line": line_of(suite.allocates, code)},
        "other rows": len(found["suspects"]) <= 1,
        "notes": not found["notes"],
    }
    return [name for name, is_right in checks.items() if not is_right]


def run(python, name, leaks, folder):
    suite, script = SUITES[name], Path(__file__).with_name(f"{name}.py")
    steps = round(suite.steps * LEAKING_SHARE) if leaks else suite.steps
    output = folder / f"{time.strftime('%H%M%S')}-{name}-{'leak' if leaks else 'healthy'}"
    command = [python, "-m", "paddlemem", "run", "-o", output, script.name, steps, *["--leak"] * leaks]
    shown_live = succeed(*command, cwd=script.parent, timeout=1800).stderr
    found = paddlemem.load(output).to_dict()
    faults = faults_of(found, shown_live, suite, steps, script, leaks)
    holder = found["suspects"][0]["holder"] if found["suspects"] else ""
    cells = [output.name, f"{found['duration_s']:.0f} s", found["steps"], found["verdict"], holder]
    print(*cells, f"wrong: {', '.join(faults)}" if faults else "right", sep=" | ", flush=True)
    return faults


def main(folder=None, *names):
    if folder is None or set(names) - set(SUITES):
        return f"{__doc__}\nThe suites: {', '.join(SUITES)}"
    folder, faults = Path(folder).resolve(), []
    folder.mkdir(parents=True, exist_ok=True)
    for name in names or SUITES:
        python = Environments(folder).python(name, "3.11", *PADDLE, *SUITES[name].requirements)
        install(python, "--reinstall-package", "paddlemem", CHECKOUT)
        faults += [fault for leaks in (False, True) for fault in run(python, name, leaks, folder)]
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
