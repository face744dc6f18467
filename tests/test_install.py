"""Installs as a user would, outside the checkout. Needs a package index."""

import json
import os
import shutil
import sys
import venv
from pathlib import Path

import pytest

from tests.support import SMALL_MODEL, succeed

CHECKOUT = Path(__file__).parents[1]
CELL = "%%paddlemem\nkept = []\nfor _ in range(60): train_step(); kept.append(np.ones(2**18))\n"


@pytest.mark.timeout(900)
def test_the_demo_and_the_magic_run_from_a_wheel_and_from_git_without_node(tmp_path):
    git = shutil.which("git") or pytest.skip("git is not on the PATH")
    source, programs = tmp_path / "source", tmp_path / "env/bin"
    shutil.copytree(CHECKOUT, source, ignore=shutil.ignore_patterns(".*", "tests", "paddlemem-runs", "__pycache__"))
    for words in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m."]):
        succeed(git, *words, cwd=source)
    venv.create(programs.parent, with_pip=True, symlinks=True)
    (programs / "git").symlink_to(git)
    settings = {"env": {**os.environ, "PATH": str(programs)}, "timeout": 600}
    succeed(sys.executable, "-m", "build", "--outdir", "dist", source, **settings)
    (wheel,) = Path("dist").glob("*.whl")

    for name, requirement in {"wheel": f"{wheel}[demo]", "git": f"git+{source.as_uri()}"}.items():
        succeed(programs / "pip", "install", "--no-compile", requirement, **settings)
        succeed(programs / "paddlemem", "demo", "-o", name, **settings)
        found = json.loads(succeed(programs / "paddlemem", "report", name, "--json", **settings).stdout)
        assert (found["verdict"], found["growth"]["phase"]) == ("leak", "evaluation")
        assert "self.probabilities.append" in found["suspects"][0]["stack"][-1]["source"]
        assert Path(name, "report.html").exists()

        code = f"import paddlemem.display.widget\n{SMALL_MODEL}get_ipython().run_cell({CELL!r})"
        assert "[Leak]" in succeed(programs / "ipython", "--ext", "paddlemem", "-c", code, **settings).stdout
        succeed(programs / "pip", "uninstall", "--yes", "paddlemem", **settings)
