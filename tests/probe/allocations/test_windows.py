import os

from tests.probe.helpers import CHECKOUT
from tests.support import run_python

PRELUDE = """
        import tracemalloc
        from paddlemem.probe.allocations.schedule import Progress, Schedule
        from paddlemem.probe.allocations.windows import Windows
        from paddlemem.probe.patches import Patches
        from paddlemem.probe.stopwatch import Stopwatch
        from tests.manual_clock import folder_with_manual_clock

        folder = folder_with_manual_clock()
        windows = Windows(folder, Schedule(), lambda: Progress(folder.now_s(), 3), dict, print, Stopwatch(folder.now_s))
        windows.install(Patches())

        def step_after(seconds):
            folder.clock.advance(seconds)
            windows.step_ended()
            windows.close_if_overdue()
            print(windows.is_open)
"""


def open_after_each_step(code):
    done = run_python(f"{PRELUDE}{code}\n        windows.stop()", env={**os.environ, "PYTHONPATH": CHECKOUT})
    return [{"True": True, "False": False}[word] for word in done.stdout.split()]


def test_a_window_that_finds_no_place_on_disk_is_tried_again_later():
    assert open_after_each_step("""
        others = [folder.local / f"{number}.capture" for number in range(6)]
        for capture in others: capture.touch()
        step_after(0)
        others[0].unlink()
        step_after(0.2); step_after(0.2)
    """) == [False, False, True]


def test_no_window_opens_just_after_the_users_tracemalloc_call():
    assert open_after_each_step("""
        tracemalloc.start()
        step_after(0.2); step_after(0.2)
    """) == [False, True]


def test_a_window_that_never_gets_its_steps_is_closed_after_30_seconds():
    assert open_after_each_step("        step_after(0); step_after(29); step_after(2)") == [True, True, False]
