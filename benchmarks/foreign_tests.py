"""Runs CPython's and NumPy's own tests with and without paddlemem, every probe forced on, and lists what differs.

python -m benchmarks.foreign_tests [suite ...]
"""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from collections.abc import Iterator
from pathlib import Path
from typing import Any

CPYTHON = ("test_threading", "test_signal", "test_subprocess", "test_gc", "test_weakref", "test_asyncio")
NUMPY = ("numpy._core.tests.test_multiarray", "numpy._core.tests.test_memmap", "numpy.lib.tests.test_io")
HUNG_AFTER_S = 60.0
_CHILD = "import tests.transparency.forcing, benchmarks.foreign_tests as f, sys; f.run_suite(*sys.argv[1:])"
# It grows, so that the watchpoint has something to watch.
kept: list[bytes] = []


class Log:
    """A line as each test starts and as it ends, so that a run can go on after the test that ended it."""

    def __init__(self, path: str) -> None:
        self._path = Path(path)
        self._path.touch()

    def outcomes(self) -> dict[str, str]:
        return dict(line.rsplit("\t", 1) for line in self._path.read_text().splitlines())

    def write(self, test: str, outcome: str) -> None:
        kept.append(bytes(2048))
        with self._path.open("a") as file:
            file.write(f"{test}\t{outcome}\n")

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        done = self.outcomes()
        items[:] = [item for item in items if item.nodeid not in done]

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.when != "teardown":
            self.write(report.nodeid, "died" if report.when == "setup" and report.passed else report.outcome)


def run_suite(suite: str, log_path: str) -> None:
    log = Log(log_path)
    if suite in NUMPY:
        import pytest

        pytest.main(["--pyargs", suite, "-q", "-m", "not slow", "-p", "no:cacheprovider"], plugins=[log])
    else:
        _run_unittests(suite, log)
    log.write("", "finished")


def _run_unittests(suite: str, log: Log) -> None:
    from test import support

    class Result(unittest.TextTestResult):
        def startTest(self, test: unittest.TestCase) -> None:  # noqa: N802
            self.before = len(self.failures) + len(self.errors), len(self.skipped)
            log.write(test.id(), "died")
            super().startTest(test)

        def stopTest(self, test: unittest.TestCase) -> None:  # noqa: N802
            has_failed = len(self.failures) + len(self.errors) > self.before[0]
            log.write(test.id(), "failed" if has_failed else "skipped" if len(self.skipped) > self.before[1] else "ok")

    support.use_resources, support.verbose = [], 0  # as in Python's own default run: no network, no long tests
    done, tests = log.outcomes(), _cases(unittest.defaultTestLoader.loadTestsFromName(f"test.{suite}"))
    unittest.TextTestRunner(resultclass=Result).run(unittest.TestSuite(t for t in tests if t.id() not in done))


def _cases(suite: Any) -> Iterator[unittest.TestCase]:
    for each in suite:
        yield from _cases(each) if isinstance(each, unittest.TestSuite) else [each]


def outcomes(suite: str, is_profiled: bool, folder: Path) -> dict[str, str]:
    path = folder / f"{suite}-{'profiled' if is_profiled else 'plain'}.log"
    log, command = Log(str(path)), [sys.executable, "-c", _CHILD, suite, str(path)]
    launcher = [sys.executable, "-m", "paddlemem", "run", "--view", "none", "--"] if is_profiled else []
    while "" not in (before := log.outcomes()):
        _run_until_stuck([*launcher, *command], path)
        if log.outcomes() == before:
            raise RuntimeError(f"{suite} does not start; see {path}.txt")
    return {test: outcome for test, outcome in log.outcomes().items() if test}


def _run_until_stuck(command: list[str], log: Path) -> None:
    paths = [str(Path(__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
    settings = {"env": {**os.environ, "PYTHONPATH": os.pathsep.join(paths)}, "cwd": log.parent}
    with open(f"{log}.txt", "a") as output:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True, **settings
        )
    started = time.time()
    while process.poll() is None and time.time() - max(log.stat().st_mtime, started) < HUNG_AFTER_S:
        time.sleep(0.2)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def main(*suites: str) -> int:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it, as would the tests
    folder, count = Path(tempfile.mkdtemp(prefix="foreign-tests-")), 0
    for suite in suites or (*CPYTHON, *NUMPY):
        plain, profiled = outcomes(suite, False, folder), outcomes(suite, True, folder)
        different = [test for test in plain if plain[test] != profiled.get(test)]
        print(f"{suite}: {len(different)} of {len(plain)} differ", flush=True)
        for test in different:
            print(f"    {test}: {plain[test]}, but {profiled.get(test, 'not run')} under paddlemem", flush=True)
        count += len(different)
    print(f"The tests' output is in {folder}")
    return int(count > 0)


if __name__ == "__main__":
    raise SystemExit(main(*sys.argv[1:]))
