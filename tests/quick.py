"""`--quick` leaves out each test that starts a process or imports Paddle, which takes in kernels and browsers.

A test is stopped when it first tries to, so none needs a mark.
"""

import sys

import pytest


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="leave out the tests that start a process or import Paddle")


def pytest_configure(config):
    if config.getoption("quick"):
        config.option.reportchars = "fE"


@pytest.hookimpl(wrapper=True)
def pytest_collection(session):
    # xdist's controller starts processes of its own, and collects nothing.
    if session.config.getoption("quick") and not session.config.pluginmanager.has_plugin("dsession"):
        sys.addaudithook(_skip_if_slow)
    return (yield)


def pytest_collection_modifyitems(config, items):
    """Playwright starts its process in an event loop, which a skip would not get out of."""
    if config.getoption("quick"):
        for item in items:
            if "browser" in item.fixturenames:
                item.add_marker(pytest.mark.skip("not quick"))


def _skip_if_slow(event, arguments):
    if event in ("subprocess.Popen", "os.fork", "os.forkpty") or (event == "import" and arguments[0] == "paddle"):
        pytest.skip("not quick", allow_module_level=True)
