import os
import signal

import pytest
from hypothesis import settings

from tests.installed.environments import Environments
from tests.support import use_test_settings

pytest.register_assert_rewrite("tests.analysis.leaks.answers")
pytest_plugins = ["tests.quick", "tests.browser.fixtures", "tests.device.fixtures"]

# Each file runs whole in one of pytest's processes. These start first, so that none of them runs alone at the end.
LONGEST_FILES = (
    "tests/installed/test_versions.py",
    "tests/analysis/leaks/test_programs_live.py",
    "tests/service/test_growth.py",
    "tests/labextension/test_extension.py",
    "tests/test_notebooks.py",
    "tests/analysis/devices/test_advice.py",
    "tests/analysis/devices/test_usage.py",
    "tests/analysis/leaks/test_on_device.py",
    "tests/analysis/devices/test_peak.py",
)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=150, database=None)
settings.load_profile("seeded")

use_test_settings()
# A shell's background job ignores SIGINT, and so would the programs that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    places = {file: place for place, file in enumerate(LONGEST_FILES)}
    items.sort(key=lambda item: places.get(item.nodeid.partition("::")[0], len(places)))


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
    is_excused = hasattr(report, "wasxfail") or item.get_closest_marker("gpu")
    if report.skipped and os.environ.get("PADDLEMEM_TESTS_MAY_NOT_SKIP") and not is_excused:
        report.outcome, report.longrepr = "failed", f"skipped, which is not allowed here: {report.longrepr}"
    return report
