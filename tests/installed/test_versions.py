"""The core tests, against the wheel, at each end of the versions that paddlemem supports."""

import re
from pathlib import Path

import pytest

from tests.installed.environments import CHECKOUT, activated
from tests.support import succeed

# What leans on the insides of Python, Paddle, NumPy and IPython.
CORE = [
    "census/test_keepers.py",
    "census/test_sizes.py",
    "probe/test_steps.py",
    "probe/test_no_harm.py::test_nothing_stays_patched_running_or_referenced",
    "test_magic.py::test_a_leak_is_found_at_its_cell_line_each_time_and_nothing_stays",
    "test_magic.py::test_the_cell_behaves_as_it_would_alone",
    "test_magic.py::test_an_exception_has_its_own_line_and_stops_run_all",
    "device/test_ops.py::test_each_op_and_the_peak_match_the_shapes[cpu]",
]
MORE = [
    "census/test_safety.py",
    "probe/test_no_harm.py::test_losses_and_random_numbers_are_bit_identical_and_graphs_stay_compiled",
    "test_programs.py::test_a_leak_is_found_with_its_holder_and_lines_and_its_fix_is_proved[leak_loss_accumulated]",
    "crashes/test_processes.py::test_bad_data_is_the_cause_and_not_the_queue",
    "test_other_platforms.py::test_a_leak_has_its_timeline_holder_and_lines",
]
VERSIONS = "import sys; from importlib.metadata import version as v; print(sys.version, v('paddlepaddle'), v('numpy'))"


@pytest.mark.timeout(900)
@pytest.mark.parametrize("tests", [CORE, pytest.param(MORE, marks=pytest.mark.thorough)], ids=["core", "more"])
@pytest.mark.parametrize(("name", "versions"), [("oldest", r"3\.10\..* 2\.6\.2 1\.26\."), ("newest", r"3\.13\.")])
def test_the_core_tests_pass(environments, tmp_path, name, versions, tests):
    python = getattr(environments, name)()
    assert re.match(versions, succeed(python, "-c", VERSIONS).stdout)
    # Away from the checkout, so that the package is the installed one.
    Path("tests").symlink_to(CHECKOUT / "tests")
    flags = ["--basetemp", tmp_path / "temporary", "-W", "ignore::pytest.PytestUnknownMarkWarning"]
    succeed(python, "-m", "pytest", *flags, *(f"tests/{test}" for test in tests), env=activated(python), timeout=800)
