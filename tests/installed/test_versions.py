"""The core tests, against the wheel, on the versions that paddlemem/core/tested.py names."""

import re
from pathlib import Path

import pytest

from tests.installed.environments import CHECKOUT, activated
from tests.support import succeed

TRANSPARENT = [
    f"transparency/test_programs.py::test_a_program_cannot_tell[{name}-command]"
    for name in ("threads", "descriptors", "children", "exits", "pickling", "debugger")
]
# What leans on the insides of Python alone.
BETWEEN = ["heap/test_sizes.py", "heap/test_safety.py", *TRANSPARENT]
# What leans on the insides of Python, Paddle, NumPy and IPython.
CORE = [
    "heap/test_store_sites.py",
    "heap/test_sizes.py",
    "probe/paddle/test_steps.py",
    "probe/test_no_harm.py::test_nothing_stays_patched_running_or_referenced",
    "magic/test_magic.py::test_a_leak_is_found_at_its_cell_line_each_time_and_nothing_stays",
    "magic/test_magic.py::test_the_cell_behaves_as_it_would_alone",
    "magic/test_magic.py::test_an_exception_has_its_own_line_and_stops_run_all",
    "analysis/devices/test_peak.py::test_each_op_and_the_peak_match_the_shapes[cpu]",
    "heap/test_safety.py",
    "probe/test_no_harm.py::test_losses_and_random_numbers_are_bit_identical_and_graphs_stay_compiled",
    "analysis/leaks/test_programs_live.py::test_a_kept_graph_is_found_and_its_fix_is_proved",
    "probe/crash/test_crashes.py::test_bad_data_is_the_cause_and_not_the_queue",
    "probe/test_other_platforms.py::test_a_leak_has_its_timeline_holder_and_lines",
    "analysis/devices/test_counters.py::test_a_leak_is_found_although_loader_threads_end",
    *TRANSPARENT,
]
VERSIONS = "import sys; from importlib.metadata import version as v; print(sys.version, v('paddlepaddle'), v('numpy'))"


@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    ("name", "versions", "tests"),
    [
        ("oldest", r"3\.10\..* 2\.6\.2 1\.26\.", CORE),
        ("between", r"3\.12\..* 3\.3\.", BETWEEN),
        ("newest", r"3\.13\..* 3\.3\.", CORE),
    ],
    ids=["oldest", "between", "newest"],
)
def test_the_core_tests_pass(environments, tmp_path, name, versions, tests):
    python = getattr(environments, name)()
    assert re.match(versions, succeed(python, "-c", VERSIONS).stdout)
    # Away from the checkout, so that the package is the installed one.
    Path("tests").symlink_to(CHECKOUT / "tests")
    flags = ["--basetemp", tmp_path / "temporary", "-W", "ignore::pytest.PytestUnknownMarkWarning"]
    succeed(python, "-m", "pytest", *flags, *(f"tests/{test}" for test in tests), env=activated(python), timeout=800)
