"""Runs the tests that need a GPU, and prints a result for a bug report: python -m tests.device.on_gpu"""

import contextlib
import io
import os
import platform
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support import PADDLEMEM, execute

CHECKOUT = Path(__file__).parents[2]
FOLDERS = ("tests/analysis/devices", "tests/analysis/leaks/test_on_device.py")
_PADDLE = "import paddle; print(f'Paddle {paddle.__version__}, CUDA {paddle.version.cuda()}')"
_MOST_ERROR_LINES = 6


class Results:
    def __init__(self):
        self.outcomes, self.errors = {}, {}

    def pytest_runtest_logreport(self, report):
        if report.when == "call" or not report.passed:
            self.outcomes[report.nodeid] = report.outcome
            print(f"{report.outcome} {report.nodeid}", file=sys.__stderr__, flush=True)
            self._keep_error(report)

    def pytest_collectreport(self, report):
        if report.failed:
            self.outcomes[report.nodeid] = "failed"
            self._keep_error(report)

    def _keep_error(self, report):
        lines = [line[1:].strip() for line in report.longreprtext.splitlines() if line.startswith("E ")]
        self.errors[report.nodeid] = [report.longrepr[2]] if report.skipped else lines[-_MOST_ERROR_LINES:]


def main(*selection):
    """`selection` takes the place of `-m gpu`."""
    results = Results()
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        places = [str(CHECKOUT / place) for place in FOLDERS]
        pytest.main([*places, "--basetemp", f"{folder}/tests", *(selection or ("-m", "gpu"))], plugins=[results])
    passed = sum(outcome == "passed" for outcome in results.outcomes.values())
    lines = [f"{passed} of {len(results.outcomes)} GPU tests passed.", platform.platform()]
    lines += [execute(sys.executable, "-c", _PADDLE).stdout.strip(), execute(*PADDLEMEM, "doctor").stdout.strip(), ""]
    for test, outcome in results.outcomes.items():
        lines += [f"{outcome} {test}", *(f"    {line}" for line in results.errors[test])]
    text = "\n".join(["```", *lines, "```"])
    for path, name in ((folder, "<temporary>"), (str(CHECKOUT), "<checkout>"), (os.path.expanduser("~"), "~")):
        text = text.replace(path, name)
    print(text)
    return int(not 0 < passed == len(results.outcomes))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
