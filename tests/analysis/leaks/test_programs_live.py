"""A recording cannot show that the probe is broken. So one program runs live for each thing that the probe does.

tests/heap/test_kinds.py has the other kinds of holder.
"""

import pytest

from tests.analysis.leaks.answers import assert_fixed, assert_healthy, assert_leak
from tests.analysis.leaks.recordings import run_live
from tests.support import report

LEAKS = {
    "a probe in a worker": "leak_dataloader_worker",
    "uncollected garbage": "leak_cycle_gc_disabled",
    "the evaluation phase": "leak_eval_phase_metric",
    "a function's locals": "leak_local_of_main",
    "a closure": "leak_closure_image_cache",
    "a value that is replaced, under Model.fit": "leak_fit_metric_concat",
    "a view's base": "leak_numpy_view",
    "an exception's frames": "leak_kept_exceptions",
    "small objects": "leak_tiny_objects",
    "threads": "leak_threads",
    "abandoned loaders": "leak_dataloader_break",
    "a static program": "leak_static_graph_ops",
    "to_static's cache": "leak_to_static_retrace",
    "malloc through ctypes": "leak_native_malloc",
    "hooks that only Paddle holds": "leak_hook_closure",
    "a worker other than the first": "leak_one_worker",
    "a coroutine's variable": "leak_asyncio_tasks",
    "the sizes of graphs": "leak_two_graphs",
}
HEALTHY = {
    "a deque's bound": "healthy_bounded_deque",
    "a bound in the source": "healthy_reservoir_still_filling",
    "workers that come and go": "healthy_workers_restarted",
}


@pytest.mark.parametrize("name", LEAKS.values())
def test_the_probe_records_enough_to_name_the_leak(name):
    assert_leak(name, run_live(name))


def test_a_kept_graph_is_found_and_its_fix_is_proved():
    before, after = run_live("leak_loss_accumulated"), run_live("fixed_loss_accumulated")
    assert_leak("leak_loss_accumulated", before)
    assert_healthy(after)
    assert_fixed("leak_loss_accumulated", before, after)


def test_two_leaks_at_once_each_have_their_allocating_line():
    folder = run_live("leak_two_at_once")
    assert_leak("leak_two_at_once", folder)
    assert all(suspect["allocated_at"] for suspect in report(folder)["suspects"][:2])


@pytest.mark.parametrize("name", HEALTHY.values())
def test_the_probe_records_enough_to_call_the_run_stable(name):
    assert_healthy(run_live(name))
