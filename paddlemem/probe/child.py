"""Starts the probe in a Python program that a run has started. boot/sitecustomize.py calls it."""

import atexit
import sys
from typing import TYPE_CHECKING

from paddlemem.core.environment import LAUNCHER_VARIABLE
from paddlemem.core.errors import PaddlememError
from paddlemem.core.unpatched import os
from paddlemem.probe.patches import Patches

if TYPE_CHECKING:
    from paddlemem.core.run.records import Role


def attach(run_path: str, package_parent: str) -> None:
    """Called at interpreter start. A descendant is probed only once it imports Paddle, so `pip` is left alone."""
    if os.environ.get(LAUNCHER_VARIABLE) == str(os.getppid()):
        _start(run_path, package_parent, "main")
    else:
        role: Role = "worker" if "--multiprocessing-fork" in sys.orig_argv else "child"
        Patches().when_imported("paddle", lambda _: _start(run_path, package_parent, role))


def _start(run_path: str, package_parent: str, role: "Role") -> None:
    from paddlemem.core.run.folder import RunFolder
    from paddlemem.probe.probe import Probe

    try:
        folder = RunFolder.open(run_path)
    except PaddlememError:
        return
    if Probe.active or not folder.scratch.exists():
        return
    probe = Probe(folder, role)

    def stop() -> None:
        # Python keeps the exception that ended the program.
        if Probe.active is probe and (error := getattr(sys, "last_value", None)) and not hasattr(sys, "ps1"):
            probe.failed(error)
        probe.stop()

    atexit.register(stop)
    # After `pip install -t`, memray lies beside paddlemem and is not on this program's path.
    sys.path.append(package_parent)
    try:
        probe.start()
    finally:
        sys.path.pop()
