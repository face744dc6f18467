"""Starts one of paddlemem's modules in a new interpreter."""

import os
import subprocess
import sys
from pathlib import Path

from paddlemem.probe import child
from paddlemem.run.folder import RunFolder

# The package's folder goes last, as the user added it after `pip install -t`; the working directory goes.
_BOOT = (
    "import sys; sys.path[:] = [*filter(None, sys.path), sys.argv.pop(1)]; "
    "import importlib; importlib.import_module(sys.argv.pop(1)).main(*sys.argv[1:])"
)


def spawn(module: str, folder: RunFolder, *arguments: object) -> "subprocess.Popen[bytes]":
    """Calls `module.main(run folder, *arguments)`, in its own session: a kernel restart kills the kernel's."""
    environment = {**os.environ, "PYTHONPATH": child.python_path_without_boot()}
    environment.pop(child.RUN_VARIABLE, None)
    package_parent = Path(__file__).parents[2]
    with (folder.scratch / "watcher.log").open("ab") as log:
        return subprocess.Popen(
            [sys.executable, "-c", _BOOT, str(package_parent), module, str(folder.path), *map(str, arguments)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            env=environment,
            start_new_session=True,
        )
