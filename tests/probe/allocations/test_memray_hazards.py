"""Each way in which memray can crash or hang a run. Windows are switched far more often than a real run would."""

import sys
import textwrap

import pytest

from tests.probe.helpers import note_codes
from tests.support import PADDLEMEM, execute, report, run_python, with_model, write_script

PRELUDE = """
import os, sys, threading, time
import paddlemem
from paddlemem.probe.probe import Probe
from paddlemem.core.run import capture
capture._MOST_CAPTURES = 1000  # they are made faster here than they can be read

def open_window():
    windows = Probe.active.state.windows
    windows._open_from_user_thread()
    return windows.is_open

def cycle():
    opened = open_window()
    Probe.active.state.windows.close()
    return opened

def profile():
    return paddlemem.profile("run", view="none")
"""
STOPPED = ["other_profiler"]


def notes_after(code):
    done = run_python(PRELUDE + textwrap.dedent(code), timeout=120)
    assert "Traceback" not in done.stderr, done.stderr
    return note_codes()


def test_interrupts_during_a_switch_do_not_hang_memray():
    code = """
        import random, signal
        random.seed(0)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        with profile():
            for _ in range(15):
                try:
                    signal.setitimer(signal.ITIMER_REAL, random.uniform(0.001, 0.03))
                    while True:
                        cycle()
                except KeyboardInterrupt:
                    pass
            Probe.active.state.windows.close()
            assert cycle()
        assert not hasattr(threading.Thread, "_name") and sys.getprofile() is None
    """
    assert notes_after(code) == []


def test_forks_during_and_between_windows_hang_and_crash_nobody():
    code = """
        import memray
        with profile():
            cycling = threading.Thread(target=lambda: [cycle() for _ in range(8)])
            for round in range(40):
                if round < 5:
                    assert open_window()
                elif round == 5:
                    Probe.active.state.windows.close()
                    cycling.start()
                if (pid := os.fork()) == 0:
                    with memray.Tracker(f"child-{round}.bin"):
                        bytearray(10**6)
                    os._exit(0)
                assert os.waitpid(pid, 0)[1] == 0
                [bytearray(600) for _ in range(5000)]  # writes on to the parent's capture
            cycling.join()
    """
    assert notes_after(code) == []


def test_a_failed_start_turns_tracing_off_and_leaves_memray_usable():
    code = """
        import memray, resource
        from paddlemem.probe.allocations import tracker
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        start = tracker.start
        def start_on_a_full_disk(*arguments):
            resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
            try:
                start(*arguments)
            finally:
                resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        tracker.start = start_on_a_full_disk
        # No writes while the disk is full.
        Probe._run_thread = lambda self: (self._stopping.wait(), self._journal.flush())
        with profile():
            assert not open_window()
        with memray.Tracker("own.bin"):
            pass
    """
    assert notes_after(code) == ["lines_failed"]


def test_a_file_size_limit_does_not_kill_the_process():
    code = """
        import resource, signal
        with profile():
            signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
            resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
            assert not open_window()
            [bytearray(600) for _ in range(200_000)]
    """
    assert notes_after(code) == ["no_room_for_lines"]


@pytest.mark.parametrize("order", ["before", "inside"])
def test_a_profile_function_keeps_working(order):
    code = f"""
        calls = []
        def probed(): pass
        def start(): sys.setprofile(lambda frame, event, _: calls.append((event, frame.f_code.co_name)))
        if {order == "before"}:
            start()
        with profile():
            assert open_window() == {order == "inside"}
            if {order == "inside"}:
                start()
                assert calls[0][1] == "start", calls
            assert not cycle()
            probed()
        assert ("call", "probed") in calls and sys.getprofile()
    """
    assert notes_after(code) == STOPPED


@pytest.mark.parametrize("order", ["before", "inside"])
def test_cprofile_keeps_counting(order):
    code = f"""
        import cProfile, pstats
        def probed(): pass
        profiler = cProfile.Profile()
        if {order == "before"}:
            profiler.enable()
        with profile():
            open_window()
            if {order == "inside"}:
                cProfile.Profile.enable(profiler)
                profiler.disable(); profiler.enable()
            for _ in range(3):
                probed(); cycle()
        profiler.disable()
        assert pstats.Stats(profiler).get_stats_profile().func_profiles["probed"].ncalls == "3"
    """
    assert notes_after(code) == (STOPPED if sys.version_info < (3, 12) else [])


def test_tracemalloc_can_start_and_stop_inside_windows():
    code = """
        import tracemalloc
        tracemalloc.start()
        with profile():
            assert open_window()
            tracemalloc.stop()
            [str(number) for number in range(50_000)]
            Probe.active.state.windows.close()
            assert open_window()
            tracemalloc.start()
            cycle()
            kept = [str(number) for number in range(50_000)]
            assert tracemalloc.get_traced_memory()[0] > 10**6
            tracemalloc.stop()
    """
    assert notes_after(code) == []


@pytest.mark.parametrize("order", ["before", "inside"])
def test_the_users_own_memray_tracker_keeps_working(order):
    code = f"""
        import contextlib, memray
        with memray.Tracker("own.bin") if {order == "before"} else contextlib.nullcontext(), profile():
            open_window()
            with memray.Tracker("own.bin") if {order == "inside"} else contextlib.nullcontext():
                assert not cycle()
                kept = bytearray(7_654_321)
        assert any(0 <= record.size - 7_654_321 < 9 for record in memray.FileReader("own.bin").get_allocation_records())
    """
    assert notes_after(code) == STOPPED


def test_no_library_is_loaded_once_the_users_code_runs():
    """That too would deadlock against a thread that walks them."""
    code = """
        def libraries():
            return {line.split()[-1] for line in open("/proc/self/maps") if ".so" in line}
        with paddlemem.profile("run", view="none", guard=True):
            before, kept = libraries(), []
            assert cycle()
            for _ in range(150):
                kept.append(b"x" * 2**19); time.sleep(0.02)
            assert libraries() == before, libraries() - before
    """
    assert notes_after(code) == []


def test_old_threadpoolctl_scanning_in_a_thread_does_not_deadlock():
    """Up to 3.6 it walks the loaded libraries with a Python callback."""
    code = """
        import threadpoolctl
        assert hasattr(threadpoolctl.ThreadpoolController, "_find_libraries_with_dl_iterate_phdr")
        with profile():
            stop = threading.Event()
            def scan():
                while not stop.is_set():
                    threadpoolctl.threadpool_info()
            scanning = threading.Thread(target=scan)
            scanning.start()
            opened = [cycle() for _ in range(15)]
            stop.set(); scanning.join()
        assert all(opened)
    """
    assert notes_after(code) == []


@pytest.mark.parametrize("has_begun", [True, False])
def test_a_thread_that_walks_the_libraries_itself_stops_tracing(has_begun):
    code = """
        import ctypes
        stop, may_begin, walks = threading.Event(), threading.Event(), threading.Event()
        def walk():
            walks.set()
            callback = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * 3)(lambda *_: 0)
            while not stop.is_set():
                ctypes.CDLL(None).dl_iterate_phdr(callback, None)
        class SlowToBegin(threading.Thread):
            def run(self):
                may_begin.wait(); super().run()
        with profile():
            walking = SlowToBegin(target=walk)
            walking.start()
            if HAS_BEGUN:
                may_begin.set(); walks.wait()
            opened = [cycle() for _ in range(15)]
            may_begin.set(); stop.set(); walking.join()
        assert not any(opened)
    """
    assert notes_after(code.replace("HAS_BEGUN", str(has_begun))) == STOPPED


def test_a_walk_over_the_libraries_that_begins_in_a_window_closes_it_first():
    code = """
        import ctypes
        def walk(libc=ctypes.CDLL(None), name="dl_iterate_phdr"):
            callback = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * 3)(lambda *_: 0)
            while not stop.is_set():
                getattr(libc, name)(callback, None); walks.set()
        stop, walks = threading.Event(), threading.Event()
        with profile():
            assert open_window()
            threading.Thread(target=walk).start()
            walks.wait()
            assert not open_window()
        stop.set()
    """
    assert notes_after(code) == STOPPED


@pytest.mark.parametrize("numpy_is_imported", ["before", "inside"])
def test_arrays_are_resized_in_a_window_exactly_as_outside_one(numpy_is_imported):
    code = f"""
        def outcome(statement):
            import numpy as np
            class Sub(np.ndarray): pass
            names = dict(np=np, Sub=Sub)
            exec(f"def run():\\n a = np.zeros(4); {{statement}}; return a.size", names)
            for _ in range(20):  # until Python has specialised the call
                try:
                    size = names["run"]()
                except ValueError:
                    size = None
            return size
        expected = {{
            "a.resize(8)": 8, "a.resize((2, 4), refcheck=True)": 8, "a.resize(*[2, 4])": 8, "f = a.resize; f(8)": 8,
            "np.ndarray.resize(a, 8)": 8, "a = Sub(4); a.resize(8)": 8, "b = a; a.resize(8, refcheck=False)": 8,
            "b = a; a.resize(8)": None, "b = a[1:]; a.resize(8)": None, "b = a; np.ndarray.resize(a, 8)": None,
        }}
        def check():
            found = {{statement: outcome(statement) for statement in expected}}
            assert found == expected, found
        if {numpy_is_imported == "before"}:
            check()
        with profile():
            assert ("numpy" in sys.modules) == {numpy_is_imported == "before"}
            check()
            assert open_window()
            check()
            assert Probe.active.state.windows.is_open
        import numpy
        assert type(numpy.ndarray.resize) is type(numpy.ndarray.sum)
        check()
    """
    assert notes_after(code) == []


def test_a_slow_import_closes_the_window():
    code = """
        open("slow.py", "w").write(
            "import time, __main__\\nwhile __main__.Probe.active.state.windows.is_open: time.sleep(0.01)"
        )
        with profile():
            assert open_window()
            import slow
    """
    assert notes_after(code) == []


@pytest.mark.parametrize("leave", ["sys.exit(3)", "os._exit(3)"])
def test_the_program_can_exit_with_a_window_open(leave):
    done = execute(*PADDLEMEM, "run", "-o", "run", write_script(f"{PRELUDE}\nassert open_window()\n{leave}"))
    assert (done.returncode, report()["notes"]) == (3, [])


def test_windows_do_not_disturb_a_loader_thread_that_runs_paddle_ops(paddle_process):
    code = with_model("""
        class Tensors(paddle.io.Dataset):
            def __len__(self): return 32 * 12
            def __getitem__(self, index): return paddle.ones([64]) * index
        with profile():
            for x in paddle.io.DataLoader(Tensors(), batch_size=32):
                train_step(x)
                assert cycle()
    """)
    paddle_process.run(PRELUDE + code)
    assert note_codes() == []
