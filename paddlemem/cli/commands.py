"""What each command does. One that returns nothing exits with 0."""

import json
import sys
from argparse import Namespace
from collections.abc import Callable

from paddlemem.cli import demo
from paddlemem.core.errors import PaddlememError, cause_of
from paddlemem.core.i18n import Translator
from paddlemem.core.options import choose_language
from paddlemem.core.run.folder import RunFolder
from paddlemem.core.run.owner import is_of_this_machine
from paddlemem.core.run.reader import read_run
from paddlemem.session import launch
from paddlemem.session.arguments import options_from
from paddlemem.session.diff import Diff
from paddlemem.session.live.screens import write_text
from paddlemem.session.log_diagnosis import LogDiagnosis
from paddlemem.session.profile import (
    Profile,
    bug_report_of,
    checked,
    open_profile,
    save_for_visualdl,
    save_trace,
    with_fit,
)


def _run(arguments: Namespace) -> int:
    options = options_from(arguments)
    return launch.exit_like(launch.run(*launch.command_for(arguments.program), options))


def _demo(arguments: Namespace) -> int:
    with demo.script() as script:
        return launch.exit_like(launch.run([sys.executable, str(script)], "demo", options_from(arguments)))


def _watch(arguments: Namespace) -> None:
    from paddlemem.session.watch import watch

    watch(arguments.pid, options_from(arguments), arguments.duration)


def _attach(arguments: Namespace) -> None:
    from paddlemem.session.attach.command import attach

    attach(arguments.pid, arguments.duration, options_from(arguments))


def _report(arguments: Namespace) -> None:
    profile = open_profile(arguments.folder, arguments.lang, arguments.share)
    profile = profile if arguments.fit is None else with_fit(profile, arguments.fit)
    if arguments.bug:
        write_text(sys.stdout, bug_report_of(profile))
    elif arguments.trace is not None:
        write_text(sys.stdout, str(save_trace(profile, arguments.trace)))
    elif arguments.visualdl is not None:
        write_text(sys.stdout, save_for_visualdl(profile, arguments.visualdl))
    else:
        _show(profile, arguments)


def _diff(arguments: Namespace) -> None:
    runs = (open_profile(path, arguments.lang, arguments.share) for path in (arguments.before, arguments.after))
    _show(Diff(next(runs), next(runs)), arguments)


def _show(result: Profile | Diff, arguments: Namespace) -> None:
    if arguments.html is not None:
        write_text(sys.stdout, str(result.save_html(arguments.html)))
    else:
        write_text(sys.stdout, json.dumps(result.to_dict(), indent=2) if arguments.json else str(result))


def _check(arguments: Namespace) -> int:
    profile = open_profile(arguments.folder, arguments.lang)
    holds, text = checked(profile, arguments.no_leak, arguments.max_peak, arguments.max_device_peak)
    write_text(sys.stdout, text)
    return 0 if holds else 1


def _list(arguments: Namespace) -> None:
    from paddlemem.cli.listing import as_text, runs_in

    runs, say = runs_in(arguments.folder), Translator(choose_language(arguments.lang))
    write_text(
        sys.stdout, json.dumps([run.to_dict() for run in runs], indent=2) if arguments.json else as_text(runs, say)
    )


def _doctor(arguments: Namespace) -> None:
    from paddlemem.session.doctor import check_up

    write_text(sys.stdout, check_up(choose_language(arguments.lang)))


def _diagnose(arguments: Namespace) -> None:
    from paddlemem.crashlog.files import diagnose_path, diagnose_stream

    if arguments.log is None and (sys.stdin is None or sys.stdin.isatty()):
        raise PaddlememError("name a log or a launcher's log folder, or pipe a log in")
    is_piped = arguments.log in (None, "-")
    say = Translator(choose_language(arguments.lang))
    found = diagnose_stream(sys.stdin.buffer, say("standard input")) if is_piped else diagnose_path(arguments.log)
    result = LogDiagnosis(found, say.lang)
    write_text(sys.stdout, json.dumps(result.to_dict(), indent=2) if arguments.json else str(result))


def _clean(arguments: Namespace) -> None:
    from paddlemem.system.leftovers import remove_leftovers

    folder = RunFolder.open(arguments.folder)
    leftovers, owner = read_run(folder).leftovers, folder.manifest.owner
    if leftovers and not is_of_this_machine(owner):
        raise PaddlememError(
            "{path!r} was recorded on another machine, or before this one was restarted", path=arguments.folder
        )
    try:
        processes, files = remove_leftovers(leftovers) if leftovers else (0, 0)
    except OSError as error:
        raise PaddlememError("cannot remove {path}: {cause}", path=error.filename, cause=cause_of(error)) from None
    say = Translator(folder.manifest.lang)
    write_text(
        sys.stdout,
        say(
            "Ended {processes} of the run's processes, and removed {files} of its files from /dev/shm.",
            processes=processes,
            files=files,
        ),
    )


COMMANDS: dict[str, Callable[[Namespace], int | None]] = {
    "run": _run,
    "attach": _attach,
    "watch": _watch,
    "report": _report,
    "diff": _diff,
    "check": _check,
    "list": _list,
    "diagnose": _diagnose,
    "doctor": _doctor,
    "clean": _clean,
    "demo": _demo,
}
