"""Whole training programs: leaks, their repaired twins, and healthy runs that look like leaks.

The names and the `# leak N:` marks are model-labelled. Each repaired twin was checked to stop growing.
"""

import dataclasses
import re
from collections import defaultdict
from pathlib import Path

import pytest

from paddlemem.analysis.analyse import analyse
from paddlemem.run.folder import RunFolder
from paddlemem.run.reader import read_run
from tests.support import profile_script

PROGRAMS = Path(__file__).with_name("programs")
# memray does not see a malloc called through ctypes, and a loader's own thread runs no marked line.
WITHOUT_A_LINE = {"leak_native_malloc", "leak_dataloader_break"}


def names(pattern):
    return sorted(path.stem for path in PROGRAMS.glob(pattern))


def marked_lines(code):
    leaks = defaultdict(set)
    for number, line in enumerate(code.splitlines(), 1):
        if mark := re.search(r"# leak (\d):", line):
            leaks[mark[1]].add(number)
    return list(leaks.values())


def live_verdicts(run):
    """What the live view could have shown, ten times a second."""
    for tenth in range(int(run.duration_s * 10)):

        def until_now(records, now_s=tenth / 10):
            return [record for record in records if record.at_s <= now_s]

        processes = [dataclasses.replace(log, readings=until_now(log.readings)) for log in run.processes]
        yield analyse(
            dataclasses.replace(run, processes=processes, samples=until_now(run.samples), ending=None)
        ).verdict


@pytest.mark.parametrize("name", names("leak_*.py"))
def test_a_leak_is_found_at_its_line(name):
    code = (PROGRAMS / f"{name}.py").read_text()
    found = profile_script(code)

    assert found["verdict"] == "leak", found["summary"]
    assert found["notes"] == []
    parts = [*(s["grown_bytes"] for s in found["suspects"]), found["overhead_bytes"], found["unexplained_bytes"]]
    assert sum(parts) == pytest.approx(found["growth"]["grown_bytes"], abs=16)
    leaks = marked_lines(code)
    lines = {s["allocated_at"]["line"] for s in found["suspects"][: len(leaks)] if s["allocated_at"]}
    assert lines <= set().union(*leaks)
    assert {s["process"] for s in found["suspects"]} <= {"worker" if "num_workers" in code else "main"}
    if name not in WITHOUT_A_LINE:
        assert all(lines & leak for leak in leaks)


@pytest.mark.parametrize("name", names("fixed_*.py") + names("healthy_*.py"))
def test_a_healthy_run_is_stable_and_never_shown_as_a_leak(name):
    found = profile_script((PROGRAMS / f"{name}.py").read_text())

    assert (found["verdict"], found["suspects"], found["notes"]) == ("stable", [], []), found["summary"]
    assert "leak" not in live_verdicts(read_run(RunFolder.open("run")))
