"""What is installed beside paddlemem, found without importing it."""

import contextlib
import importlib.metadata
from pathlib import Path

from paddlemem.core.i18n import N_

_LAB_EXTENSION = Path("labextensions", "paddlemem", "package.json")
LAB_EXTENSION_MISSING = N_(
    "The JupyterLab extension was left out of this install, which was editable, or built from source with no "
    "Node.js. For the panel and its notifications, install a wheel, or install again with npm on the PATH."
)


def version_of(*distributions: str) -> str | None:
    """Of the first that is there."""
    for name in distributions:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            return importlib.metadata.version(name)
    return None


def paddle_builds() -> list[str]:
    """Each kind of device has a distribution of its own."""
    names = {each.name or "" for each in importlib.metadata.distributions()}
    return sorted(name for name in names if name.lower().startswith("paddlepaddle"))


def is_lab_extension_on_path() -> bool:
    try:
        from jupyter_core.paths import jupyter_path
    except ImportError:
        return False
    return any((folder / _LAB_EXTENSION).is_file() for folder in map(Path, jupyter_path()))


def is_lab_extension_beside_package() -> bool:
    """`pip install -t` puts it there, where Jupyter does not look."""
    return (Path(__file__).parents[2] / "share" / "jupyter" / _LAB_EXTENSION).is_file()
