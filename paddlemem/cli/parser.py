"""The commands and their flags."""

import math
from typing import Any

from paddlemem.core.i18n import Translator
from paddlemem.core.options import declarations
from paddlemem.core.version import __version__
from paddlemem.session.arguments import Parser


def parser(say: Translator) -> Parser:
    root = Parser("paddlemem", say, description=say("A memory profiler for PaddlePaddle training."))
    root.add_argument(
        "--version", action="version", version=f"paddlemem {__version__}", help=say("show the version and exit")
    )
    commands = root.add_subparsers(dest="command")
    a_run = say("the run folder, or a folder with one for each machine")

    def add(name: str, about: str, usage: str | None = None) -> Parser:
        return commands.add_parser(name, say=say, help=about, description=about, usage=usage)

    usage = say("paddlemem run [options] (script.py | -m module | -- command) [arguments]")
    add("run", say("profile a script, a module or any command"), usage=usage).add_options()

    add("attach", say("find the leak in a Python process that is already running")).add_attach_arguments()

    watch = add("watch", say("record a process that is already running, from outside"))
    watch.add_argument("pid", metavar="PID", type=int, help=say("the process, which is left alone"))
    watch.add_duration(math.inf)
    watch.add_options("output", "name", "limit", "view", "lang", "share")

    report = add("report", say("show a recorded run"))
    report.add_argument("folder", metavar="DIR", help=a_run)
    bug = say("print the text for a report of a native leak to the library's makers")
    forms = _add_forms(report, say)
    forms.add_argument("--bug", action="store_true", help=bug)
    forms.add_argument("--trace", metavar="FILE", help=say("write a trace for Perfetto, in Chrome's format"))
    forms.add_argument("--visualdl", metavar="LOGDIR", help=say("write memory by step for VisualDL, under this folder"))
    report.add_options("fit")

    diff = add("diff", say("compare two recorded runs"))
    diff.add_argument("before", metavar="BEFORE", help=a_run)
    diff.add_argument("after", metavar="AFTER", help=say("the same, after the change"))
    _add_forms(diff, say)

    check = add("check", say("exit with 1 unless a recorded run meets each condition"))
    check.add_argument("folder", metavar="DIR", help=a_run)
    check.add_argument("--no-leak", action="store_true", help=say("the verdict is stable; an inconclusive run fails"))
    check.add_argument("--max-peak", metavar="SIZE", help=say("the most RAM for all its processes, like 16G"))
    check.add_argument("--max-device-peak", metavar="SIZE", help=say("the most that is allocated on any one device"))
    check.add_options("lang")

    listing = add("list", say("show the runs in a folder, with verdict and size"))
    listing.add_argument(
        "folder", metavar="DIR", nargs="?", default=".", help=say("the folder to search, two levels deep")
    )
    listing.add_argument("--json", action="store_true", help=say("print JSON"))
    listing.add_options("lang")

    diagnose = add("diagnose", say("explain a crash from its log"))
    diagnose.add_argument("log", metavar="LOG", nargs="?", help=say("a log, a launcher's log folder, or - for a pipe"))
    diagnose.add_argument("--json", action="store_true", help=say("print JSON"))
    diagnose.add_options("lang")

    add("doctor", say("say what works here, and why the rest does not")).add_options("lang")

    clean = add("clean", say("end the workers and remove the /dev/shm files that a dead run left"))
    clean.add_argument("folder", metavar="DIR", help=say("the run folder, which is not changed"))

    add("demo", say("profile a small training run that leaks")).add_options()
    return root


def split_off_program(words: list[str]) -> tuple[list[str], list[str]]:
    """Everything from the script's name on belongs to the script, even if it looks like one of our flags."""
    take_a_value = {flag for option in declarations() if not option.is_switch for flag in option.flags}
    index = 1
    while index < len(words) and words[index].startswith("-") and words[index] not in ("--", "-m"):
        index += 2 if words[index] in take_a_value else 1
    return words[:index], words[index:]


def _add_forms(command: Parser, say: Translator) -> Any:
    """Returns their group, of which only one may be given."""
    form = command.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help=say("print JSON"))
    form.add_argument("--html", metavar="FILE", help=say("write a page that opens offline"))
    command.add_options("lang", "share")
    return form
