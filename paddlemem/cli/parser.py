"""The commands and their flags."""

import argparse

from paddlemem.options import Parser, add_flags, add_language_flag, add_presentation_flags, add_recording_flags
from paddlemem.version import __version__

_RUN_USAGE = "paddlemem run [options] (script.py | -m module | -- command) [arguments]"
_A_RUN = "the run folder, or a folder with one for each machine"


def parser() -> Parser:
    root = Parser("paddlemem", "A memory profiler for PaddlePaddle training.")
    root.add_argument("--version", action="version", version=f"paddlemem {__version__}")
    add = root.add_subparsers(dest="command").add_parser

    add_flags(add("run", help="profile a script, a module or any command", usage=_RUN_USAGE))

    watch = add("watch", help="record a process that is already running, from outside")
    watch.add_argument("pid", metavar="PID", type=int, help="the process, which is left alone")
    add_recording_flags(watch)

    report = add("report", help="show a recorded run")
    report.add_argument("folder", metavar="DIR", help=_A_RUN)
    _add_forms(report)

    diff = add("diff", help="compare two recorded runs")
    diff.add_argument("before", metavar="BEFORE", help=_A_RUN)
    diff.add_argument("after", metavar="AFTER", help="the same, after the change")
    _add_forms(diff)

    check = add("check", help="exit with 1 unless a recorded run meets each condition")
    check.add_argument("folder", metavar="DIR", help=_A_RUN)
    check.add_argument("--no-leak", action="store_true", help="the verdict is stable; an inconclusive run fails")
    check.add_argument("--max-peak", metavar="SIZE", help="the most RAM for all its processes, like 16G")
    check.add_argument("--max-device-peak", metavar="SIZE", help="the most that is allocated on any one device")
    add_language_flag(check)

    listing = add("list", help="show the runs in a folder, with verdict and size")
    listing.add_argument("folder", metavar="DIR", nargs="?", default=".", help="looked through two levels deep")
    listing.add_argument("--json", action="store_true", help="print JSON")
    add_language_flag(listing)

    diagnose = add("diagnose", help="explain a crash from its log")
    diagnose.add_argument("log", metavar="LOG", nargs="?", help="a log, a launcher's log folder, or - for a pipe")
    diagnose.add_argument("--json", action="store_true", help="print JSON")
    add_language_flag(diagnose)

    add_language_flag(add("doctor", help="say what works here, and why the rest does not"))

    clean = add("clean", help="end the workers and remove the /dev/shm files that a dead run left")
    clean.add_argument("folder", metavar="DIR", help="the run folder, which is not changed")

    add_flags(add("demo", help="profile a small training run that leaks"))
    return root


def split_off_program(words: list[str]) -> tuple[list[str], list[str]]:
    """Everything from the script's name on belongs to the script, even if it looks like one of our flags."""
    flags = Parser("")
    add_flags(flags)
    take_a_value = {flag for action in flags._actions if action.nargs != 0 for flag in action.option_strings}
    index = 1
    while index < len(words) and words[index].startswith("-") and words[index] not in ("--", "-m"):
        index += 2 if words[index] in take_a_value else 1
    return words[:index], words[index:]


def _add_forms(command: argparse.ArgumentParser) -> None:
    form = command.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print JSON")
    form.add_argument("--html", metavar="FILE", help="write a page that opens offline")
    add_presentation_flags(command)
