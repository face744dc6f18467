"""What to change in a suite after a crash, and how to profile the next run."""

import shlex

from paddlemem.core.i18n import Translator
from paddlemem.core.suites import SETTINGS, SUITE_NAMES
from paddlemem.crashlog.diagnosis import Diagnosis, Program


def suite_settings(found: Diagnosis, say: Translator) -> tuple[str, str]:
    """A sentence and its lines."""
    program, wanted = found.program, list[str](found.reason.settings)
    if program.is_inference:
        wanted = ["inference"] * ("batch" in wanted)
    elif found.facts.phase == "evaluation":
        wanted = ["evaluation" if name == "batch" else name for name in wanted]
    known = SETTINGS[program.suite] if program.suite in SUITE_NAMES else {}
    if not (lines := [known[name] for name in wanted if name in known]):
        return "", ""
    sentence = say(
        "In {suite}:" if "{count}" not in "".join(lines) else "In {suite}, with your own figure for N:",
        suite=SUITE_NAMES[program.suite or ""],
    )
    first, *rest = (line.partition("{count}")[0] + "{count}" if "{accumulation}" in line else line for line in lines)
    # In these two, a second -o would replace the first.
    rest = [line.removeprefix("-o ") if program.suite in ("ppocr", "ppdet") else line for line in rest]
    return sentence, " ".join([first, *rest]).format(count="N")


def profiling_line(program: Program, say: Translator) -> tuple[str, str]:
    """A sentence and its line. What comes from the log is quoted, so that it stays an argument."""
    if program.is_notebook:
        return say("To see what takes the memory, run %load_ext paddlemem, and put this above the cell:"), "%%paddlemem"
    if program.command:
        words = ("~/" + shlex.quote(word[2:]) if word[:2] == "~/" else shlex.quote(word) for word in program.command)
        return say("To see what takes the memory, start the next run with:"), "paddlemem run -- " + " ".join(words)
    if program.server:
        line = f'paddlemem attach "$(pgrep -o -f {program.server})"'
        return say("To see what takes the memory, run this while the service gets requests:"), line
    sentence = say("To see what takes the memory, start the next run with this, followed by your arguments:")
    return sentence, shlex.join(
        ["paddlemem", "run", "--", "python", program.script]
    ) if program.script else "paddlemem run -- python YOUR_SCRIPT.py"
