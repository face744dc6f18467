"""hatch-jupyter-builder's build function. Its own fails without Node.js, where the rest of paddlemem still works."""

import json
import logging
import runpy
import shutil
import subprocess
from pathlib import Path

from hatch_jupyter_builder.utils import is_stale, npm_builder

_SOURCE = Path(__file__).parent
_OUTPUT = _SOURCE / "dist"
_INPUTS = ("package.json", "package-lock.json", "tsconfig.json", "src", "style", "schema")


def build_if_possible(target_name: str, version: str) -> None:
    if version == "editable":
        # A copy would go stale, and npm would hold up each checkout's set-up.
        return shutil.rmtree(_OUTPUT, ignore_errors=True)
    if any(is_stale(_OUTPUT / "package.json", _SOURCE / name) for name in _INPUTS):
        if shutil.which("npm") is None:
            return _leave_out("Node.js is not installed")
        shutil.rmtree(_OUTPUT, ignore_errors=True)
        try:
            npm_builder(target_name, version, path=str(_SOURCE), npm=["npm", "--no-save"])
        except (OSError, subprocess.SubprocessError):
            return _leave_out("npm failed")
    return _set_version(runpy.run_path(str(_SOURCE.parent / "paddlemem/core/version.py"))["__version__"])


def _leave_out(cause: str) -> None:
    shutil.rmtree(_OUTPUT, ignore_errors=True)
    logging.getLogger(__name__).warning(
        "paddlemem: the JupyterLab extension (panel, notifications, marks) is left out, since %s. "
        "Everything else works. To have it, install a wheel, or install again with npm on the PATH.",
        cause,
    )


def _set_version(version: str) -> None:
    manifest = _OUTPUT / "package.json"
    manifest.write_text(json.dumps({**json.loads(manifest.read_text(encoding="utf-8")), "version": version}, indent=2))
