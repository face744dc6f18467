"""Installs as a user would, outside the checkout."""

import json
import os
import shutil
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

import paddlemem
from tests.installed.environments import CHECKOUT, UV, install
from tests.support import SMALL_MODEL, succeed

CELL = "%%paddlemem\nkept = []\nfor _ in range(60): train_step(); kept.append(np.ones(2**18))\n"
EXTENSION = "share/jupyter/labextensions/paddlemem/package.json"

pytestmark = pytest.mark.timeout(900)


@pytest.fixture
def without_node(tmp_path):
    (tmp_path / "programs").mkdir()
    for name in ("git", "basename", "sed", "uname"):  # git's own scripts call the others
        (tmp_path / "programs" / name).symlink_to(shutil.which(name) or pytest.skip(f"{name} is not on the PATH"))
    return {**os.environ, "PATH": str(tmp_path / "programs")}


@pytest.fixture
def source(tmp_path):
    """A copy of the checkout, with nothing built."""
    left_out = shutil.ignore_patterns(".*", "tests", "paddlemem-runs", "__pycache__", "node_modules", "dist", "lib")
    return shutil.copytree(CHECKOUT, tmp_path / "source", ignore=left_out)


def test_the_sdist_has_the_built_extension_and_needs_no_node(environments, without_node):
    (sdist,) = environments.wheel().parent.glob("*.tar.gz")
    with tarfile.open(sdist) as archive:
        assert not any("node_modules" in name for name in archive.getnames())
    succeed(*UV, "build", "--wheel", "-o", "dist", sdist, env=without_node)
    with zipfile.ZipFile(next(Path("dist").glob("*.whl"))) as wheel:
        (manifest,) = [name for name in wheel.namelist() if name.endswith(EXTENSION)]
        assert json.loads(wheel.read(manifest))["version"] == paddlemem.__version__


def test_the_wheel_and_the_sdist_have_the_translations(environments):
    compiled = {path.relative_to(CHECKOUT).as_posix() for path in CHECKOUT.glob("paddlemem/core/locale/**/*.mo")}
    with zipfile.ZipFile(environments.wheel()) as wheel:  # built from the sdist
        assert {name for name in wheel.namelist() if name.endswith(".mo")} == compiled != set()


def test_an_editable_install_and_one_that_skips_the_extension_run_no_npm(source, without_node, tmp_path):
    npm = tmp_path / "programs/npm"
    npm.write_text(f"#!/bin/sh\n: > '{tmp_path}/ran'\nexit 1\n")
    npm.chmod(0o755)
    install(sys.executable, "--target", "target", "--no-deps", "--editable", source, env=without_node)
    install(sys.executable, "--target", "bare", "--no-deps", source, env={**without_node, "SKIP_JUPYTER_BUILDER": "1"})
    assert (Path("ran").exists(), Path("target", EXTENSION).exists()) == (False, False)

    # This npm fails, which must cost only the extension.
    assert "npm failed" in succeed(*UV, "build", "--wheel", source, env=without_node).stderr
    assert Path("ran").exists()


def test_the_lock_file_names_no_registry():
    assert '"resolved"' not in (CHECKOUT / "labextension/package-lock.json").read_text(encoding="utf-8")


def test_from_git_without_node_all_but_the_extension_works_and_that_is_said(environments, without_node, source):
    for words in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m."]):
        succeed("git", *words, cwd=source)
    assert "Node.js is not installed" in succeed(*UV, "build", "--wheel", source, env=without_node).stderr

    python = environments.python("from-git", "3.13", "paddlepaddle", "setuptools")
    install(python, f"paddlemem @ git+{source.as_uri()}", env=without_node)
    command = python.with_name("paddlemem")
    assert "The JupyterLab extension was left out" in succeed(command, "doctor").stdout
    code = f"import paddlemem.session.live.widget\n{SMALL_MODEL}get_ipython().run_cell({CELL!r})"
    assert "[Leak]" in succeed(python, "-m", "IPython", "--ext", "paddlemem", "-c", code).stdout


def test_the_demo_runs_from_the_wheel(environments):
    command = environments.newest().with_name("paddlemem")
    succeed(command, "demo", "-o", "run")
    found = json.loads(succeed(command, "report", "run", "--json").stdout)
    assert (found["verdict"], found["growth"]["phase"]) == ("leak", "evaluation")
    assert "self.probabilities.append" in found["suspects"][0]["stack"][-1]["source"]
    assert Path("run/report.html").exists()
