import os
import re
import signal

import pytest
from hypothesis import settings

from tests.installed.environments import Environments

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=150, database=None)
settings.load_profile("seeded")

# Set before any process is started: one compute thread, English messages, and no run or settings of the user's.
os.environ.update(OMP_NUM_THREADS="1", PADDLEMEM_LANG="en")
os.environ.pop("PADDLEMEM_RUN", None)
# Each test starts several Pythons, which would each compile the whole package.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# A shell's background job ignores SIGINT, and so would the programs that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--thorough", action="store_true", help="also run the tests that CI has no time for")


def pytest_collection_modifyitems(config, items):
    if not (config.getoption("thorough") or any("::" in argument for argument in config.args)):
        config.hook.pytest_deselected(items=list(filter(_is_thorough, items)))
        items[:] = [item for item in items if not _is_thorough(item)]


def _is_thorough(item):
    mark = None if item.get_closest_marker("gpu") else item.get_closest_marker("thorough")
    return mark is not None and not ("unless" in mark.kwargs and re.search(mark.kwargs["unless"], item.callspec.id))


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / ".ipython"))


@pytest.fixture(scope="session")
def environments(tmp_path_factory):
    own = tmp_path_factory.getbasetemp()
    return Environments(own.parent if "PYTEST_XDIST_WORKER" in os.environ else own)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """On CI a missing browser or compiler is a failure, not a reason to skip. A missing GPU is one."""
    report = yield
    if report.skipped and os.environ.get("PADDLEMEM_TESTS_MAY_NOT_SKIP") and not item.get_closest_marker("gpu"):
        report.outcome, report.longrepr = "failed", f"skipped, which is not allowed here: {report.longrepr}"
    return report
