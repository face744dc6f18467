"""Runs the demo, the tests or a chore from a checkout, in a .venv that it sets up.

python3 dev.py demo [options]
python3 dev.py simulate [options] [script.py]    profiles on a simulated device, with no GPU
python3 dev.py test [pytest arguments]    runs every test; with --quick, those that start no process and no Paddle
python3 dev.py lint
python3 dev.py docs                       builds the documentation as a site, in site/
python3 dev.py screenshots [--dark] [DIR] takes the documentation's screenshots again
python3 dev.py record [program ...]       records the verdict programs again, for the tests that replay them
python3 dev.py generate                   updates the translation catalogue and the table of options in the reference
python3 dev.py plotly                     builds the part of plotly.js that the charts use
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
# The extra that each needs, and what it runs.
COMMANDS = {
    "demo": ("demo", [["paddlemem", "demo"]]),
    "simulate": ("test", [["python", "-m", "tests.device"]]),
    "docs": ("docs", [["mkdocs", "build", "--strict"]]),
    "screenshots": ("test", [["python", "-m", "tests.browser.screenshots"]]),
    "test": ("test", [["pytest", "--numprocesses=2", "--dist=loadfile", "--no-loadscope-reorder"]]),
    "lint": ("lint", [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"]]),
    "record": ("test", [["python", "-m", "tests.analysis.leaks.recordings"]]),
    "generate": ("lint", [["python", "-m", "tools.generate"]]),
    "plotly": ("lint", []),
}
NO_CHROMIUM = """
Any browser tests were skipped, since Chromium is missing and could not be installed. Get it with one of:
    sudo apt-get install chromium
    .venv/bin/playwright install --with-deps chromium
or put chromium or google-chrome on the PATH."""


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


def build_plotly() -> None:
    for words in (["ci"], ["run", "build"]):
        subprocess.run([shutil.which("npm") or "npm", *words], cwd=ROOT / "tools/plotly", check=True)


def get_chromium() -> bool:
    return subprocess.run([PROGRAMS / "python", "-m", "tests.browser.chromium"], cwd=ROOT).returncode == 0


def main(name: str = "", *arguments: str) -> "int | str | None":
    if name not in COMMANDS:
        return __doc__
    if sys.hexversion < 0x030A0000:
        return "paddlemem needs Python 3.10 or later"
    (extra, steps), lacks_chromium = COMMANDS[name], False
    try:
        set_up(extra)
        lacks_chromium = name == "test" and "--quick" not in arguments and not get_chromium()
        for program, *words in steps:
            subprocess.run([PROGRAMS / program, *words, *arguments], cwd=ROOT, check=True)
        if name == "lint":
            lint_lab_extension()
        elif name == "plotly":
            build_plotly()
    except subprocess.CalledProcessError as failure:
        return failure.returncode
    except FileNotFoundError as error:
        return f"{error.filename} is not installed"
    finally:
        if lacks_chromium:
            print(NO_CHROMIUM, file=sys.stderr)
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
