"""The environment variables that put a probe in each Python program that a run starts."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # every Python that a run starts imports this module
    from paddlemem.core.run.folder import RunFolder

RUN_VARIABLE = "PADDLEMEM_RUN"
# Set to the id of `paddlemem run`, whose own child is the main process.
LAUNCHER_VARIABLE = "PADDLEMEM_LAUNCHER"
BOOT_FOLDER = str(Path(__file__).parents[1] / "probe" / "boot")


def environment_for(folder: "RunFolder") -> dict[str, str]:
    """The variables to add to a child's environment."""
    paths = [BOOT_FOLDER, *filter(None, [python_path_without_boot()])]
    return {RUN_VARIABLE: str(folder.path), "PYTHONPATH": os.pathsep.join(paths)}


def python_path_without_boot() -> str:
    return os.pathsep.join(path for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path != BOOT_FOLDER)
