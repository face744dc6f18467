"""`paddlemem run`: starts a program, records it, and ends as it did."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from types import FrameType

from paddlemem.core.environment import LAUNCHER_VARIABLE, environment_for
from paddlemem.core.errors import PaddlememError, cause_of
from paddlemem.core.options import Options
from paddlemem.core.run.records import How
from paddlemem.session.session import Session

_FORWARDED_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2")
_GROUP_SIGNAL_WAIT_S = 0.2


def command_for(words: Sequence[str]) -> tuple[list[str], str]:
    """The command and the run's name, from `script.py ...`, `-m module ...` or `-- command ...`."""
    if len(words) < 2 and (not words or words[0] in ("--", "-m")):
        raise PaddlememError("name what to run: script.py, -m module, or -- command")
    if words[0] == "-m":
        return [sys.executable, *words], words[1]
    if words[0] == "--" and not (words[1].endswith(".py") and shutil.which(words[1]) is None):
        if shutil.which(words[1]) is None:
            raise PaddlememError("cannot run {name!r}: no such command", name=words[1])
        return list(words[1:]), Path(words[1]).name
    script, *arguments = words[1:] if words[0] == "--" else words
    if not os.path.exists(script):
        if shutil.which(script):
            raise PaddlememError(
                "cannot run {name!r}: no such file; to run a command, write: paddlemem run -- {name} ...", name=script
            )
        raise PaddlememError("cannot run {name!r}: no such file", name=script)
    return [sys.executable, script, *arguments], Path(script).stem


def run(command: Sequence[str], name: str, options: Options) -> int:
    """Returns the program's exit code, or minus the signal that killed it."""
    session = Session(options, name, command)
    environment = {**os.environ, **environment_for(session.folder), LAUNCHER_VARIABLE: str(os.getpid())}
    try:
        session.start_monitoring(None)
        session.warn_if_gpu_is_occupied()
        program = _start(command, environment)
    except (PaddlememError, KeyboardInterrupt):
        session.abandon()
        raise
    with _SignalRelay(program):
        session.follow(program.pid)
        code = program.wait()
    session.end(*ending_of(code))
    session.finish()
    return code


def ending_of(code: int) -> tuple[How, str]:
    if code == -signal.SIGINT:
        return "interrupt", ""
    if code < 0:
        return "signal", _signal_name(-code)
    return ("exit", str(code)) if code else ("finished", "")


def _start(command: Sequence[str], environment: dict[str, str]) -> "subprocess.Popen[bytes]":
    try:
        return subprocess.Popen(command, env=environment, close_fds=False)
    except OSError as error:
        raise PaddlememError("cannot run {name!r}: {cause}", name=command[0], cause=cause_of(error)) from None


def exit_like(code: int) -> int:
    """Dies of the same signal, so that a shell or a scheduler sees what it would have seen."""
    if code < 0:
        import resource

        sys.stdout.flush()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with contextlib.suppress(OSError):  # SIGKILL has no handler to reset
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    return code if code >= 0 else 128 - code


def catchable_signals(names: Sequence[str]) -> list[int]:
    """Those that this system has. One that is ignored, as under nohup, stays ignored."""
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    return [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]


def _signal_name(number: int) -> str:
    return next((known.name for known in signal.Signals if known == number), f"signal {number}")


class _SignalRelay:
    """Passes on signals that were sent to paddlemem alone.

    Ctrl-C goes to the whole process group, and passing that on would interrupt the program's clean-up. An idle
    process in the group tells the two apart: it dies of the one and never sees the other.
    """

    def __init__(self, program: "subprocess.Popen[bytes]") -> None:
        self._program = program
        self._handlers = {number: signal.getsignal(number) for number in catchable_signals(_FORWARDED_SIGNALS)}
        self._sentinel = self._new_sentinel()

    def __enter__(self) -> None:
        for number in self._handlers:
            signal.signal(number, self._relay)

    def __exit__(self, *_: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        self._sentinel.communicate()

    @staticmethod
    def _new_sentinel() -> "subprocess.Popen[bytes]":
        command = [sys.executable, "-I", "-S", "-c", "import os; os.read(0, 1)"]
        return subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL)

    def _relay(self, number: int, _frame: FrameType | None) -> None:
        try:
            self._sentinel.wait(_GROUP_SIGNAL_WAIT_S)
        except subprocess.TimeoutExpired:
            self._program.send_signal(number)
        else:
            self._sentinel = self._new_sentinel()
