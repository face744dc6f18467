"""Runs the demo or the tests from a checkout, in a .venv that it sets up.

python3 dev.py demo [options]
python3 dev.py test [pytest arguments]
python3 dev.py lint
"""

import hashlib
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
LAB_EXTENSION = ROOT / "labextension"
COMMANDS = {
    "demo": [["paddlemem", "demo"]],
    "test": [["pytest", "--numprocesses=2"]],
    "lint": [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"]],
}


def set_up(extra: str) -> None:
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes()).hexdigest()
    stamp = ENVIRONMENT / f"installed-{extra}"
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing paddlemem[{extra}] in {ENVIRONMENT}", flush=True)
    if not (PROGRAMS / "pip").exists():
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    subprocess.run([PROGRAMS / "python", "-m", "pip", "install", "-q", "-e", f".[{extra}]"], cwd=ROOT, check=True)
    stamp.write_text(wanted)


def lint_lab_extension() -> None:
    npm, installed = shutil.which("npm") or "npm", LAB_EXTENSION / "node_modules/.package-lock.json"
    if not installed.exists() or installed.stat().st_mtime < (LAB_EXTENSION / "package-lock.json").stat().st_mtime:
        subprocess.run([npm, "ci"], cwd=LAB_EXTENSION, check=True)
    subprocess.run([npm, "run", "lint"], cwd=LAB_EXTENSION, check=True)


def main(name: str = "", *arguments: str) -> "int | str | None":
    if name not in COMMANDS:
        return __doc__
    if sys.hexversion < 0x030A0000:
        return "paddlemem needs Python 3.10 or later"
    try:
        set_up(name)
        for program, *words in COMMANDS[name]:
            subprocess.run([PROGRAMS / program, *words, *arguments], cwd=ROOT, check=True)
        if name == "lint":
            lint_lab_extension()
    except subprocess.CalledProcessError as failure:
        return failure.returncode
    except FileNotFoundError as error:
        return f"{error.filename} is not installed"
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
