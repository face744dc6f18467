"""Puts the built JupyterLab extension in the sdist and the wheel. Without Node.js, the rest is built without it."""

import hashlib
import json
import shutil
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_SOURCES = ("package.json", "package-lock.json", "tsconfig.json", "src/*", "style/*", "schema/*")
_NPM_TIMEOUT_S = 900


class LabExtensionHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return  # a copy would go stale, and npm would hold up each checkout's set-up
        source = Path(self.root, "labextension")
        if cause := _build(source, self.metadata.version):
            self.app.display_warning(
                f"paddlemem: the JupyterLab extension (panel, notifications, marks) is left out, since {cause}. "
                "Everything else works. To have it, install a wheel, or install again with npm on the PATH."
            )
        elif self.target_name == "sdist":
            build_data["force_include"][str(source / "dist")] = "labextension/dist"
        else:
            build_data["shared_data"][str(source / "dist")] = "share/jupyter/labextensions/paddlemem"


def _build(source: Path, version: str) -> str | None:
    """Returns why it could not. A build of these very sources, as an sdist has, is kept."""
    files = sorted(path for pattern in _SOURCES for path in source.glob(pattern))
    digest = hashlib.sha256(b"".join([version.encode(), *(path.read_bytes() for path in files)])).hexdigest()
    stamp, manifest = source / "dist/sources.sha256", source / "dist/package.json"
    if stamp.exists() and stamp.read_text() == digest:
        return None
    if (npm := shutil.which("npm")) is None:
        return "Node.js is not installed"
    shutil.rmtree(source / "dist", ignore_errors=True)
    steps = [] if (source / "node_modules").exists() else [["ci"]]
    for words in [*steps, ["run", "build"]]:
        try:
            subprocess.run([npm, *words], cwd=source, check=True, timeout=_NPM_TIMEOUT_S)
        except (OSError, subprocess.SubprocessError):
            return f"`npm {' '.join(words)}` failed"
    manifest.write_text(json.dumps({**json.loads(manifest.read_text(encoding="utf-8")), "version": version}, indent=2))
    stamp.write_text(digest)
    return None
