"""Keeps one run folder for each verdict program. `python3 dev.py record [program ...]` records them again."""

import sys
import tempfile
import zipfile
from pathlib import Path

from tests.core.run.neutral import neutral_files
from tests.support import PADDLEMEM, succeed, use_test_settings

PROGRAMS = Path(__file__).with_name("programs")
RECORDED = Path(__file__).with_name("recorded")
# Runs that seldom go this way, such as one whose heap fragments. Recording again leaves them alone.
RARE = Path(__file__).with_name("rare")
_SCRIPT = "train.py"


def names(pattern="*"):
    return sorted(path.stem for path in PROGRAMS.glob(f"{pattern}.py"))


def code_of(name):
    return (PROGRAMS / f"{name}.py").read_text(encoding="utf-8")


def run_live(name, folder=Path()):
    """Returns the run folder."""
    (folder / _SCRIPT).write_text(code_of(name), encoding="utf-8")
    succeed(*PADDLEMEM, "run", "-o", name, _SCRIPT, cwd=folder)
    return folder / name


def save(name, files, kept_in=RECORDED):
    """With the program as it ran, to tell when it has changed."""
    with zipfile.ZipFile(kept_in / f"{name}.zip", "w", zipfile.ZIP_LZMA) as archive:
        for file, text in {**files, _SCRIPT: code_of(name)}.items():
            archive.writestr(file, text)


def recorded_files(name, kept_in=RECORDED):
    with zipfile.ZipFile(kept_in / f"{name}.zip") as archive:
        return {file: archive.read(file).decode() for file in archive.namelist()}


def recorded_code(name):
    return recorded_files(name)[_SCRIPT]


def unpack(name, kept_in=RECORDED):
    """Returns the run folder."""
    with zipfile.ZipFile(kept_in / f"{name}.zip") as archive:
        archive.extractall(name)
    return Path(name)


def main(*chosen):
    if unknown := set(chosen) - set(names()):
        return f"no such program in {PROGRAMS}: {', '.join(sorted(unknown))}"
    use_test_settings()
    for name in chosen or names():
        print(f"Recording {name}", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            save(name, neutral_files(run_live(name, Path(folder))))
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
