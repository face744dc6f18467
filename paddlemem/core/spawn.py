"""Starts one of paddlemem's modules in a new interpreter."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

from paddlemem.core.environment import RUN_VARIABLE, python_path_without_boot
from paddlemem.core.run.folder import RunFolder

# The package's folder goes last, as the user added it after `pip install -t`; the working directory goes.
_BOOT = (
    "import sys; sys.path[:] = [*filter(None, sys.path), sys.argv.pop(1)]; "
    "import importlib; importlib.import_module(sys.argv.pop(1)).main(*sys.argv[1:])"
)


def python_calling(module: str, *arguments: object) -> list[str]:
    """The command that calls `module.main(*arguments)`."""
    return [sys.executable, "-c", _BOOT, str(Path(__file__).parents[2]), module, *map(str, arguments)]


def hidden_from_debugger() -> contextlib.AbstractContextManager[None]:
    """A notebook's debugger would make a new interpreter wait for a client, and none comes."""
    return getattr(sys.modules.get("pydevd"), "skip_subprocess_arg_patch", contextlib.nullcontext)()


def unprofiled_environment() -> dict[str, str]:
    environment = {**os.environ, "PYTHONPATH": python_path_without_boot()}
    environment.pop(RUN_VARIABLE, None)
    return environment


def spawn(module: str, folder: RunFolder, *arguments: object) -> "subprocess.Popen[bytes]":
    """Calls `module.main(run folder, *arguments)`, in its own session: a kernel restart kills the kernel's."""
    with folder.monitor_log.open("ab") as log, hidden_from_debugger():
        return subprocess.Popen(
            python_calling(module, folder.path, *arguments),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            env=unprofiled_environment(),
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # the same, on Windows
        )
