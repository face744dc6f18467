import json
import sys
from pathlib import Path

from tests.probe.helpers import note_codes, with_heartbeat
from tests.support import (
    PADDLEMEM,
    execute,
    line_of,
    profile_script,
    report,
    run_python,
    wait_until,
    with_model,
    write_script,
)

SEEDED = """
import json, random, time
import numpy as np, paddle
from paddle import nn

class Noisy(paddle.io.Dataset):
    def __len__(self): return 64
    def __getitem__(self, index): return np.random.default_rng(index).random(32, "float32")

class Net(nn.Layer):
    def __init__(self):
        super().__init__()
        self.frozen = nn.Sequential(*(layer for _ in range(12) for layer in (nn.Linear(32, 32), nn.ReLU())))
        self.head = nn.Sequential(nn.Dropout(0.2), nn.Linear(32, 32))
    def forward(self, x):
        self.frozen.eval()  # compiled code that calls a patched method
        return self.head(self.frozen(x))

results = {}
for mode in ("eager", "ast", "sot"):
    paddle.seed(1); np.random.seed(1); random.seed(1)
    model = Net()
    optimizer = paddle.optimizer.AdamW(1e-2, parameters=model.parameters())
    if mode != "eager":
        model = paddle.jit.to_static(model, full_graph=mode == "ast")
    losses = []
    for epoch in range(4):
        for x in paddle.io.DataLoader(Noisy(), batch_size=8, shuffle=True, num_workers=2):
            output = model(x + random.random())
            loss = (output - x).square().mean()
            loss.backward(); optimizer.step(); optimizer.clear_grad()
            losses.append(float(loss).hex())
    results[mode] = [losses, output.grad_fn.name(), random.random(), np.random.random(), float(paddle.rand([]))]
print(json.dumps(results))
"""


def test_losses_and_random_numbers_are_bit_identical_and_graphs_stay_compiled():
    plain = json.loads(run_python(SEEDED).stdout)
    found = profile_script(SEEDED)

    assert json.loads(found["stdout"]) == plain
    assert plain["eager"][1] != plain["ast"][1]
    assert plain["eager"][1] != plain["sot"][1]
    assert (found["steps"], found["notes"]) == (96, [])
    assert '"HeapWindow"' in "".join(path.read_text() for path in Path("run").glob("watcher-*.jsonl"))


def test_a_whole_training_step_can_be_compiled_and_paddle_save_can_be_pickled(paddle_process):
    code = with_model("""
        import pickle, sys
        assert pickle.loads(pickle.dumps(paddle.save)) is paddle.save
        # Paddle 2 cannot compile `backward`, and on Python 3.13.0 Paddle 3.3 segfaults on it with no profiler.
        if not paddle.__version__.startswith("2.") and sys.version_info < (3, 13):
            train_step = paddle.jit.to_static(train_step)
        print([train_step(paddle.ones([8, 64])) for _ in range(25)])
    """)
    found = paddle_process.profile(code)
    assert (found["stdout"], found["steps"], found["notes"]) == (paddle_process.run(code), 25, [])


def test_nothing_stays_patched_running_or_referenced(paddle_process):
    paddle_process.run(
        with_model("""
        import cProfile, ctypes, faulthandler, gc, os, sys, threading, tracemalloc, weakref
        import memray, paddlemem, psutil
        from paddle.io.dataloader import dataloader_iter as iterators

        def state():
            owners = [os, ctypes.CDLL, faulthandler,
                      sys, threading, threading.Thread, tracemalloc, memray, cProfile.Profile, paddle, paddle.jit,
                      paddle.static, paddle.base.core.eager, paddle.nn.Layer, paddle.io.DataLoader,
                      paddle.static.Executor, paddle.inference.Predictor, paddle.optimizer.Optimizer,
                      paddle.optimizer.Adam, iterators._DataLoaderIterSingleProcess]
            functions = {(repr(owner), name, id(value)) for owner in owners for name, value in vars(owner).items()
                         if callable(value) or isinstance(value, property)}
            process = psutil.Process()
            return (functions, list(sys.meta_path), dict(os.environ), sys._current_frames().keys(), process.children(),
                    process.num_fds(), sys.getprofile(), threading.getprofile())

        train_step()
        with memray.Tracker("first.bin"):  # memray's first start opens a pipe for good
            pass
        before = state()
        for _ in range(2):
            with paddlemem.profile(view="none") as run:
                assert state() != before
                for _ in range(30):
                    train_step()
            assert (run.steps, run.to_dict()["notes"]) == (30, [])
            assert state() == before, [(now, then) for now, then in zip(state(), before) if now != then]

        with paddlemem.profile(view="none"):
            train_step()
            alive = weakref.ref(optimizer)
            del optimizer
            gc.collect()
            assert alive() is None
        """)
    )


def test_paddle_and_numpy_are_not_imported_for_the_user():
    found = profile_script("""
        import sys, time
        from paddlemem.probe.probe import Probe
        state = Probe.active.state
        while not (state.windows.schedule.traced_s(state.progress()) and state.holders._count > 1):
            time.sleep(0.01)
        print({"paddle", "numpy"} & set(sys.modules))
    """)
    assert found["stdout"] == "set()\n"


def test_a_fault_in_the_probe_is_shown_and_never_reaches_the_loop(paddle_process):
    found = paddle_process.profile(
        with_model("""
        from paddlemem.probe.recorder import Recorder
        Recorder.step_measured = lambda *_: 1 / 0
        print(len([train_step() for _ in range(30)]))
        """)
    )
    assert found["stdout"] == "30\n"
    assert found["notes"] == ["Finding steps failed and was turned off. (ZeroDivisionError: division by zero)"]


def test_a_killed_monitor_or_a_deleted_folder_leaves_the_code_running():
    done = run_python("""
        import shutil, time, paddlemem
        from paddlemem.session.in_process import InProcessSession
        from paddlemem.probe.probe import Probe
        with paddlemem.profile("run"):
            InProcessSession.active._monitor.kill()
        with paddlemem.profile("second"):
            monitor = InProcessSession.active._monitor
            shutil.rmtree("second")
            while Probe.active:
                time.sleep(0.01)
        print("went on", monitor.is_running)
    """)
    assert done.stdout == "went on False\n"
    assert "Traceback" not in done.stderr
    assert (note_codes(), Path("run/report.html").exists()) == (["watcher_died"], True)


def test_a_monitor_that_hangs_is_not_waited_for_and_still_writes_the_report():
    done = run_python("""
        import os, signal, paddlemem.session.session
        from paddlemem.session.in_process import InProcessSession
        paddlemem.session.session._LONGEST_REPORT_S = 0.1
        with paddlemem.profile("run", view="none"):
            os.kill(monitor := InProcessSession.active._monitor.pid, signal.SIGSTOP)
        os.kill(monitor, signal.SIGCONT)
    """)
    assert "The report is not ready" in done.stderr
    wait_until(Path("run/report.html").exists)


def test_native_code_that_closes_every_descriptor_loses_no_data_and_no_output():
    code = with_heartbeat("""
        import ctypes, os, resource
        for number in range(3, 1024): ctypes.CDLL(None).close(number)
        resource.setrlimit(resource.RLIMIT_NOFILE, (2048, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
        files = [open("data", "ab", buffering=0) for _ in range(1100)]
        wait_for_heartbeat()
        print("still here", flush=True)
        ctypes.string_at(0)
    """)
    done = execute(*PADDLEMEM, "run", "-o", "run", "--no-lines", write_script(code))
    assert (done.stdout, Path("data").read_bytes()) == ("still here\n", b"")
    assert report()["ending"]["facts"]["line"] == line_of("string_at", code)


def test_with_native_frames_the_unwinders_pipe_is_not_the_programs_to_close():
    code = """
        import os, time
        from paddlemem.probe.probe import Probe
        Probe.active.state.windows._open_from_user_thread()
        os.closerange(3, 1024)
        print(sum(os.path.exists(f"/proc/self/fd/{number}") for number in range(3, 100)))
    """
    assert profile_script(code, "--native")["stdout"] == "4\n"  # its two ends, and memray's two files


def test_a_fault_in_a_workers_probe_is_shown(paddle_process):
    found = paddle_process.profile("""
        import numpy as np, paddle
        from paddlemem.probe.worker_growth import WorkerGrowth
        WorkerGrowth.add_batch = lambda *_: 1 / 0
        class Ones(paddle.io.Dataset):
            def __len__(self): return 8
            def __getitem__(self, index): return np.ones(4, "float32")
        print(len(list(paddle.io.DataLoader(Ones(), num_workers=2))))
    """)
    assert found["stdout"] == "8\n"
    assert found["notes"] == ["Profiling the workers failed and was turned off. (ZeroDivisionError: division by zero)"]


def test_an_interrupt_that_lands_in_a_destructor_still_arrives():
    found = profile_script("""
        import signal, time
        class Interrupted:
            def __del__(self): signal.raise_signal(signal.SIGINT)
        class Raising:
            def __del__(self): raise KeyboardInterrupt
        for kind, seconds in ((Raising, 0.2), (Interrupted, 60)):
            try: kind(); time.sleep(seconds)
            except KeyboardInterrupt: print(kind.__name__)
    """)
    assert found["stdout"] == "Interrupted\n"


def test_an_interrupt_that_ends_the_wait_for_threads_is_not_sent_on_to_exit_handlers():
    found = profile_script("""
        import atexit, signal, threading, time
        def outlive():
            threading.main_thread().join(); time.sleep(0.2)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT); time.sleep(60)
        atexit.register(lambda: (time.sleep(0.3), print("saved")))
        threading.Thread(target=outlive).start()
    """)
    assert found["stdout"] == "saved\n"


def test_the_program_can_still_choose_its_temporary_folder():
    run_python("""
        import os, tempfile, paddlemem
        with paddlemem.profile(view="none"):
            os.environ["TMPDIR"] = os.getcwd()
            assert tempfile.gettempdir() == os.getcwd()
    """)


def test_recording_goes_on_under_pyfakefs():
    found = profile_script("""
        import os, time
        from pyfakefs.fake_filesystem_unittest import Patcher
        kept = []
        with Patcher():
            for _ in range(600):
                kept.append(bytearray(2**18)); time.sleep(0.01)
            print([name for _, _, names in os.walk("/") for name in names])
    """)
    assert (found["stdout"], found["verdict"], found["suspects"][0]["holder"]) == ("[]\n", "leak", "kept")


def test_a_signal_from_outside_is_not_blamed_on_native_code():
    execute(*PADDLEMEM, "run", "-o", "run", write_script("import os, signal; os.kill(os.getpid(), signal.SIGUSR1)"))
    ending = report()["ending"]
    assert (ending["cause"], ending["facts"]["signal"]) == ("interrupted", "SIGUSR1")


def test_the_evidence_outlives_a_sigkill():
    code = with_model(
        with_heartbeat("""
        import os
        kept = []
        for step in range(60):
            train_step()
            kept.append(np.ones(2**18))
        wait_for_heartbeat()
        os.kill(os.getpid(), 9)
    """)
    )
    assert execute(*PADDLEMEM, "run", "-o", "run", write_script(code)).returncode == -9
    found = report()
    assert (found["verdict"], found["steps"], found["ending"]["facts"]["signal"]) == ("leak", 60, "SIGKILL")
    assert found["suspects"][0]["allocated_at"]["line"] == line_of("kept.append", code)


def test_the_monitor_finishes_the_run_when_its_owner_vanishes():
    execute(sys.executable, write_script("import os, paddlemem\nwith paddlemem.profile('run'): os._exit(0)"))
    wait_until(lambda: not Path("run/scratch").exists())
    assert Path("run/report.html").exists()
    assert report()["ending"]["certain"] is False


def test_the_report_tells_the_time_that_paddlemem_took(paddle_process):
    code = """
        import time
        from paddlemem.probe.snapshots import SnapshotTaker
        def timed_snapshot(*arguments, take=SnapshotTaker._record):
            started = time.monotonic(); take(*arguments); pauses.append(time.monotonic() - started)
        SnapshotTaker._record, pauses = timed_snapshot, []
        for _ in range(100): train_step(); time.sleep(0.01)
        print(sum(pauses))
    """
    found = paddle_process.profile(with_model(code))
    paused_s = float(found["stdout"])
    assert 0 < paused_s < found["cost"]["own_s"] < found["duration_s"] - 1
    assert 0 < found["cost"]["traced_s"] < found["duration_s"]
    assert "Time in paddlemem" in Path("run/report.html").read_text()
