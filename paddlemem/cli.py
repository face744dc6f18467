"""The `paddlemem` command."""

import argparse
import json
import os
import sys
from collections.abc import Sequence

from paddlemem import demo, launch
from paddlemem.display.screens import write_text
from paddlemem.errors import PaddlememError, message_of
from paddlemem.log_result import LogDiagnosis
from paddlemem.options import (
    Options,
    Parser,
    add_flags,
    add_language_flag,
    add_presentation_flags,
    choose_language,
    language_asked_in,
)
from paddlemem.result import open_profile
from paddlemem.run.folder import RunFolder
from paddlemem.run.owner import is_of_this_machine
from paddlemem.run.reader import read_run
from paddlemem.version import __version__
from paddlemem.view.messages import Messages

_RUN_USAGE = "paddlemem run [options] (script.py | -m module | -- command) [arguments]"


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    own_words, program = _split_off_program(words) if words[:1] == ["run"] else (words, [])
    try:
        return _dispatch(own_words, program)
    except PaddlememError as error:
        write_text(sys.stderr, f"paddlemem: {message_of(error, language_asked_in(' '.join(own_words)))}")
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as in `paddlemem report DIR | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141


def _dispatch(own_words: list[str], program: list[str]) -> int:
    parser = _parser()
    arguments = parser.parse_args(own_words)
    if arguments.command == "run":
        options = Options.from_arguments(arguments)
        return launch.exit_like(launch.run(*launch.command_for(program), options))
    if arguments.command == "demo":
        with demo.script() as script:
            command = [sys.executable, str(script)]
            return launch.exit_like(launch.run(command, "demo", Options.from_arguments(arguments)))
    if arguments.command == "report":
        _report(arguments)
    elif arguments.command == "diagnose":
        _diagnose(arguments)
    elif arguments.command == "clean":
        _clean(arguments)
    elif arguments.command == "doctor":
        from paddlemem.doctor import check_up

        write_text(sys.stdout, check_up(choose_language(arguments.lang)))
    else:
        parser.print_help()
    return 0


def _report(arguments: argparse.Namespace) -> None:
    profile = open_profile(arguments.folder, arguments.lang, arguments.share)
    if arguments.html is not None:
        write_text(sys.stdout, str(profile.save_html(arguments.html)))
    else:
        write_text(sys.stdout, json.dumps(profile.to_dict(), indent=2) if arguments.json else str(profile))


def _diagnose(arguments: argparse.Namespace) -> None:
    from paddlemem.crashlog.files import diagnose_path, diagnose_stream

    if arguments.log is None and (sys.stdin is None or sys.stdin.isatty()):
        raise PaddlememError("name a log or a launcher's log folder, or pipe a log in")
    is_piped = arguments.log in (None, "-")
    found = diagnose_stream(sys.stdin.buffer, "standard input") if is_piped else diagnose_path(arguments.log)
    result = LogDiagnosis(found, choose_language(arguments.lang))
    write_text(sys.stdout, json.dumps(result.to_dict(), indent=2) if arguments.json else str(result))


def _clean(arguments: argparse.Namespace) -> None:
    from paddlemem.machine.leftovers import remove_leftovers

    folder = RunFolder.open(arguments.folder)
    leftovers, owner = read_run(folder).leftovers, folder.manifest.owner
    if leftovers and not is_of_this_machine(owner):
        raise PaddlememError(
            "{path!r} was recorded on another machine, or before this one was restarted", path=arguments.folder
        )
    try:
        processes, files = remove_leftovers(leftovers) if leftovers else (0, 0)
    except OSError as error:
        raise PaddlememError("cannot remove {path}: {cause}", path=error.filename, cause=error.strerror) from None
    write_text(sys.stdout, Messages(folder.manifest.lang)("cleaned", processes=processes, files=files))


def _split_off_program(words: list[str]) -> tuple[list[str], list[str]]:
    """Everything from the script's name on belongs to the script, even if it looks like one of our flags."""
    flags = Parser("")
    add_flags(flags)
    take_a_value = {flag for action in flags._actions if action.nargs != 0 for flag in action.option_strings}
    index = 1
    while index < len(words) and words[index].startswith("-") and words[index] not in ("--", "-m"):
        index += 2 if words[index] in take_a_value else 1
    return words[:index], words[index:]


def _parser() -> Parser:
    parser = Parser("paddlemem", "A memory profiler for PaddlePaddle training.")
    parser.add_argument("--version", action="version", version=f"paddlemem {__version__}")
    commands = parser.add_subparsers(dest="command")
    run = commands.add_parser("run", help="profile a script, a module or any command")
    run.usage = _RUN_USAGE
    add_flags(run)
    report = commands.add_parser("report", help="show a recorded run")
    report.add_argument("folder", metavar="DIR", help="the run folder, or a folder with one for each machine")
    form = report.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print JSON")
    form.add_argument("--html", metavar="FILE", help="write the HTML report")
    add_presentation_flags(report)
    diagnose = commands.add_parser("diagnose", help="explain a crash from its log")
    diagnose.add_argument(
        "log", metavar="LOG", nargs="?", help="a log, a launcher's log folder, or - for standard input"
    )
    diagnose.add_argument("--json", action="store_true", help="print JSON")
    add_language_flag(diagnose)
    add_language_flag(commands.add_parser("doctor", help="say what works here, and why the rest does not"))
    clean = commands.add_parser("clean", help="end the workers and remove the /dev/shm files that a dead run left")
    clean.add_argument("folder", metavar="DIR", help="the run folder, which is not changed")
    add_flags(commands.add_parser("demo", help="profile a small training run that leaks"))
    return parser
