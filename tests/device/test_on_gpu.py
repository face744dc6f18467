import os
import sys

from tests.device.on_gpu import CHECKOUT, FOLDERS
from tests.support import execute

COMMAND = (sys.executable, "-m", "tests.device.on_gpu")


def test_the_result_names_the_versions_and_each_test_and_no_private_path():
    done = execute(*COMMAND, "-k", "no_driver_the_run_is_not", cwd=CHECKOUT)
    assert (done.returncode, done.stdout.splitlines()[:2]) == (0, ["```", "1 of 1 GPU tests passed."])
    assert "Paddle 3." in done.stdout
    assert "passed tests/analysis/devices/test_counters.py::test_with_such" in done.stdout
    assert str(CHECKOUT) not in done.stdout


def test_with_no_gpu_it_fails_and_says_why():
    variables = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    done = execute(*COMMAND, cwd=CHECKOUT, env=variables)
    assert (done.returncode, done.stdout.splitlines()[1].partition(" of ")[0]) == (1, "0")
    assert "no real GPU" in done.stdout


def test_it_runs_every_test_that_is_marked_for_a_gpu(request):
    marked = [item.nodeid for item in request.session.items if item.get_closest_marker("gpu")]
    assert [test for test in marked if not test.startswith(FOLDERS)] == []
