"""The wheel, and other Pythons that have it. Each is made once for all of pytest's processes, from a package index."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from filelock import FileLock

from tests.support import execute, succeed

CHECKOUT = Path(__file__).parents[2]
UV = (sys.executable, "-m", "uv", "--no-python-downloads")
OLDEST = ("paddlepaddle==2.6.2", "numpy==1.26.*", "setuptools")
_PADDLE = "paddlepaddle==3.3.*"
_FOR_TESTS = ("filelock", "hypothesis", "pytest", "pytest-timeout")


class Environments:
    def __init__(self, folder):
        self._folder = folder

    def wheel(self):
        """Built from the sdist."""
        shutil.which("npm") or pytest.skip("npm is not on the PATH")
        folder = self._once("dist", lambda folder: succeed(*UV, "build", "-o", folder, CHECKOUT, timeout=900))
        return next(folder.glob("*.whl"))

    def newest(self):
        return self.python("newest", "3.13", f"{self.wheel()}[demo,lab]", "notebook>=7", _PADDLE, *_FOR_TESTS)

    def between(self):
        return self.python("between", "3.12", f"{self.wheel()}[demo]", _PADDLE, *_FOR_TESTS)

    def oldest(self):
        return self.python("oldest", "3.10", self.wheel(), "ipykernel", *OLDEST, *_FOR_TESTS)

    def python(self, name, version, *requirements):
        def make(folder):
            succeed(*UV, "venv", "--clear", "--python", interpreter(version), folder)
            install(folder / "bin/python", *requirements)

        return self._once(name, make) / "bin/python"

    def _once(self, name, make):
        folder, done = self._folder / name, self._folder / f"{name}.done"
        with FileLock(self._folder / f"{name}.lock"):
            if not done.exists():
                make(folder)
                done.touch()
        return folder


def install(python, *words, **settings):
    return succeed(*UV, "pip", "install", "--python", python, *words, timeout=600, **settings)


def activated(python):
    """The variables of a shell in that environment, where `!python` is its own."""
    return {**os.environ, "PATH": f"{Path(python).parent}{os.pathsep}{os.environ['PATH']}"}


def interpreter(version):
    name = f"python{version}"
    if shutil.which(name):
        # pyenv's shim runs only a version that is chosen.
        found = execute(name, "-c", "import sys; print(sys.executable)", env={**os.environ, "PYENV_VERSION": version})
        if found.returncode == 0:
            return found.stdout.strip()
    return pytest.skip(f"{name} is not on the PATH")
