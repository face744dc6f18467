"""Whose code a file is."""

import json
import os
import sys
import zipfile
from pathlib import Path

import pytest

from paddlemem.core.run.codec import from_json, to_json
from paddlemem.core.run.user_code import UserCode
from tests.support import install_by_hand, run_python, succeed


def write(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)


@pytest.fixture
def users(tmp_path, monkeypatch):
    """Those of the files that are the user's, with their folder on the search path."""

    def among(*files, folder=tmp_path):
        monkeypatch.syspath_prepend(folder)
        code = UserCode.of_this_process({})
        return [file for file in files if code.has(str(folder / file))]

    return among


def test_a_script_beside_installed_libraries_is_the_users(tmp_path, users):
    install_by_hand(tmp_path, "frames", {"frames/__init__.py": "", "frames/io/csv.py": "", "six.py": ""})
    files = ("frames/__init__.py", "frames/io/csv.py", "six.py", "train.py", "frames_of_mine/data.py")
    assert users(*files) == ["train.py", "frames_of_mine/data.py"]


def test_a_folder_that_is_shared_with_a_library_is_judged_by_file(tmp_path, users):
    install_by_hand(tmp_path, "theirs", {"acme/base/__init__.py": "", "tools/__init__.py": "", "tools/lint.py": ""})
    write(tmp_path, {"acme/mine/__init__.py": "", "tools/train.py": ""})
    files = ("acme/base/__init__.py", "acme/mine/__init__.py", "tools/lint.py", "tools/train.py")
    assert users(*files) == ["acme/mine/__init__.py", "tools/train.py"]


@pytest.mark.parametrize("name", ["site-packages", "dist-packages", "external-libraries"])
def test_a_folders_name_makes_no_library(tmp_path, users, name):
    write(tmp_path / name, {"project/train.py": ""})
    assert users("project/train.py", folder=tmp_path / name) == ["project/train.py"]


@pytest.mark.parametrize(
    ("metadata", "is_users"),
    [
        ({"suite.egg-info/SOURCES.txt": "suite/a.py", "suite.egg-info/top_level.txt": "suite"}, True),
        ({"suite-1.dist-info/RECORD": "__editable__.suite.pth,,", "suite-1.dist-info/top_level.txt": "suite"}, True),
        ({"Other-1.dist-info/top_level.txt": "suite\n"}, False),
        ({"suite-1.dist-info/METADATA": ""}, False),
        ({"suite.egg-info/top_level.txt": "suite\n"}, False),
        ({"suite-1-py3.11.egg-info": ""}, False),
        ({"Other-1-py3.11.egg-info/installed-files.txt": "../suite/a.py\n"}, False),
        ({"EGG-INFO/PKG-INFO": ""}, False),
        ({"suite-1.dist-info/RECORD": '"suite/a,b.py",,\r\nsuite/a.py,sha256=x,0\r\n\0,\n../../bin/x.py,,'}, False),
    ],
    ids=["clone", "editable", "no record", "name alone", "Debian", "distutils", "old pip", "egg", "odd record"],
)
def test_each_kind_of_metadata(tmp_path, users, metadata, is_users):
    write(tmp_path, {"suite/a.py": "", **metadata})
    assert bool(users("suite/a.py")) == is_users


def test_a_zipped_egg_and_another_environment_are_libraries(tmp_path, users):
    zipfile.ZipFile(tmp_path / "old-1.egg", "w").close()
    write(tmp_path, {"env/conda-meta/history": "", "env/lib/python3.9/site-packages/cv2/a.py": ""})
    assert not users("old/a.py", folder=tmp_path / "old-1.egg")
    assert not users("cv2/a.py", folder=tmp_path / "env/lib/python3.9/site-packages")


def test_a_library_is_known_however_briefly_its_folder_was_on_the_path():
    install_by_hand(Path("somewhere"), "late", {"late/__init__.py": "def f(): pass"})
    code = """
import os, sys
from paddlemem.core.run.user_code import UserCode
loaded = set(sys.modules)
UserCode.of_this_process({})
assert set(sys.modules) == loaded
sys.path.append("somewhere/../somewhere"); import late; sys.path.pop()
frame = UserCode.of_this_process({}).describe(("f", late.f.__code__.co_filename, 1))
print(frame.is_user_code, frame.file, frame.source)
"""
    assert run_python(code).stdout.split(maxsplit=2) == ["False", "late/__init__.py", "def f(): pass\n"]


def test_an_installed_file_is_the_users_when_run_as_a_script_but_not_as_a_module():
    text = "from paddlemem.core.run.user_code import UserCode; print(UserCode.of_this_process({}).has(__file__))"
    install_by_hand(Path("libs"), "suite", {"suite/__init__.py": "", "suite/train.py": text})
    environment = {**os.environ, "PYTHONPATH": os.path.abspath("libs")}
    answers = [
        succeed(sys.executable, *arguments, env=environment).stdout.strip()
        for arguments in (["libs/suite/train.py"], ["-m", "suite.train"])
    ]
    assert answers == ["True", "False"]


def test_a_stored_answer_needs_no_files(tmp_path, monkeypatch):
    install_by_hand(tmp_path / "libs", "frames", {"frames/__init__.py": ""})
    monkeypatch.syspath_prepend(tmp_path / "libs")
    stored = to_json(UserCode.of_this_process({}))
    (tmp_path / "libs").rename(tmp_path / "moved")
    code = from_json(UserCode, stored)
    files = (tmp_path / "libs/frames/__init__.py", json.__file__, pytest.__file__, tmp_path / "libs/train.py")
    assert [code.has(str(file)) for file in files] == [False, False, False, True]
