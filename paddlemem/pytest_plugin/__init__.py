"""`@pytest.mark.paddlemem`. pytest loads this in every run, so it imports nothing until a marked test comes."""

import functools
from typing import Any


def pytest_configure(config: Any) -> None:
    config.addinivalue_line(
        "markers", "paddlemem(no_leak=False, max_peak=None, max_device_peak=None): fail if the test leaks or takes more"
    )


def pytest_collection_modifyitems(items: list[Any]) -> None:
    for item in items:
        if marks := list(item.iter_markers("paddlemem")):
            from paddlemem.pytest_plugin.marked import run_marked

            item.runtest = functools.partial(run_marked, item.runtest, item.name, marks)
