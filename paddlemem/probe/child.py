"""Puts a probe in the Python programs that a run starts, through their environment."""

import atexit
import os
import sys
from pathlib import Path

from paddlemem.errors import PaddlememError
from paddlemem.probe.patches import Patches
from paddlemem.run.folder import RunFolder
from paddlemem.run.records import Role

RUN_VARIABLE = "PADDLEMEM_RUN"
# Set to the id of `paddlemem run`, whose own child is the main process.
LAUNCHER_VARIABLE = "PADDLEMEM_LAUNCHER"
BOOT_FOLDER = str(Path(__file__).with_name("boot"))


def environment_for(folder: RunFolder) -> dict[str, str]:
    """The variables to add to a child's environment."""
    paths = [BOOT_FOLDER, *filter(None, [python_path_without_boot()])]
    return {RUN_VARIABLE: str(folder.path), "PYTHONPATH": os.pathsep.join(paths)}


def python_path_without_boot() -> str:
    return os.pathsep.join(path for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path != BOOT_FOLDER)


def attach(run_path: str, package_parent: str) -> None:
    """Called at interpreter start. A descendant is probed only once it imports Paddle, so `pip` is left alone."""
    if os.environ.get(LAUNCHER_VARIABLE) == str(os.getppid()):
        _start(run_path, package_parent, "main")
    else:
        role: Role = "worker" if "--multiprocessing-fork" in sys.orig_argv else "child"
        Patches().when_imported("paddle", lambda _: _start(run_path, package_parent, role))


def _start(run_path: str, package_parent: str, role: Role) -> None:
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
