"""Scores the verdict, holder and lines on programs that were written with no sight of paddlemem.

python -m benchmarks.unseen FOLDER [NAME_PART...]

The runs and the suites' libraries are left in FOLDER. A run that is already there is only scored again.
The answers in truth.json are model-labelled; growth was measured from outside the process.
"""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import paddlemem
from benchmarks import running  # noqa: F401 - it sets the threads and the language
from tests.support import PADDLEMEM, succeed

HERE = Path(__file__).parent
SCRIPT = "train.py"  # a program's own name gives its answer away


def line_in_script(place):
    return place["line"] if place and Path(place["file"]).name == SCRIPT else None


def is_named(leak, suspect):
    """A leak that a variable holds needs that and its storing line. Any other needs a line, and no wrong one."""
    kept, allocated = line_in_script(suspect["kept_at"]), line_in_script(suspect["allocated_at"])
    if leak["holder"]:
        return kept in leak["kept_at"] and bool({*leak["holder"]} & {*re.findall(r"\w+", suspect["holder"] or "")})
    lines = {kept, allocated} - {None}
    return bool(lines) and lines <= {*leak["kept_at"], *leak["allocated_at"]}


def faults_of(found, truth):
    if found["verdict"] != ("leak" if truth["leaks"] else "stable"):
        return [f"called {found['verdict']}"]
    if not truth["leaks"]:
        return []
    top, rest = found["suspects"][: len(truth["expect"])], found["suspects"][len(truth["expect"]) :]
    named_bytes = sum(suspect["grown_bytes"] for suspect in top)
    checks = {
        "holder or line": all(any(is_named(leak, suspect) for suspect in top) for leak in truth["expect"]),
        "process": all(suspect["process"] == truth["process"] for suspect in top),
        "a large extra row": all(10 * suspect["grown_bytes"] <= named_bytes for suspect in rest),
        # Resident growth includes fragmentation.
        "size": 0.25 <= named_bytes / truth["resident_growth_bytes"] <= 2,
    }
    return [name for name, is_right in checks.items() if not is_right]


def libraries_for(program, folder):
    """With `pip install -t`, so that no folder's name says that they are libraries."""
    requirements, target = program.with_suffix(".txt"), folder / "libraries" / program.stem
    if not requirements.exists():
        return {}
    if not target.exists():
        succeed(sys.executable, "-m", "pip", "install", "--no-deps", "-t", target, "-r", requirements, timeout=1800)
    return {"PYTHONPATH": str(target)}


def run(program, arguments, folder):
    place = folder / "-".join([program.stem, *arguments])
    if not (place / "run").exists():
        place.mkdir(parents=True, exist_ok=True)
        shutil.copy(program, place / SCRIPT)
        environment = os.environ | libraries_for(program, folder)
        succeed(*PADDLEMEM, "run", "-o", "run", SCRIPT, *arguments, cwd=place, env=environment, timeout=900)
    return paddlemem.load(place / "run").to_dict()


def main(folder=None, *parts):
    if folder is None:
        return __doc__
    results = []
    for answers in sorted(HERE.glob("*/truth.json")):
        for case, truth in json.loads(answers.read_text(encoding="utf-8")).items():
            if not parts or any(part in case for part in parts):
                file, *arguments = case.split()
                faults = faults_of(run(answers.with_name(file), arguments, Path(folder).resolve()), truth)
                print(case, f"wrong: {', '.join(faults)}" if faults else "right", sep=" | ", flush=True)
                results.append(not faults)
    print(f"{sum(results)} of {len(results)} right")
    return not (results and all(results))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
