import json
import signal
import sys
from pathlib import Path

import pytest

from paddlemem.probe.guard import Guard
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


@pytest.mark.thorough
def test_a_whole_training_step_can_be_compiled_and_paddle_save_can_be_pickled():
    code = with_model("""
        import pickle, sys
        assert pickle.loads(pickle.dumps(paddle.save)) is paddle.save
        # Paddle 2 cannot compile `backward`, and on Python 3.13.0 Paddle 3.3 segfaults on it with no profiler.
        if not paddle.__version__.startswith("2.") and sys.version_info < (3, 13):
            train_step = paddle.jit.to_static(train_step)
        print([train_step(paddle.ones([8, 64])) for _ in range(25)])
    """)
    found = profile_script(code)
    assert (found["stdout"], found["steps"], found["notes"]) == (run_python(code).stdout, 25, [])


def test_an_array_can_be_resized_in_place():
    found = profile_script(with_model("for step in range(60):\n    train_step(); grown = np.zeros(4); grown.resize(8)"))
    assert (found["steps"], "resizes an array in place" in found["notes"][0]) == (60, True)


def test_nothing_stays_patched_running_or_referenced():
    run_python(
        with_model("""
        import cProfile, gc, os, sys, threading, tracemalloc, weakref
        import memray, paddlemem, psutil
        from paddle.io.dataloader import dataloader_iter as iterators

        def state():
            owners = [sys, threading, threading.Thread, tracemalloc, memray, cProfile.Profile, paddle, paddle.jit,
                      paddle.static, paddle.base.core.eager, paddle.nn.Layer, paddle.io.DataLoader,
                      paddle.static.Executor, paddle.inference.Predictor, paddle.optimizer.Optimizer,
                      paddle.optimizer.Adam, iterators._DataLoaderIterSingleProcess]
            functions = {(repr(owner), name, id(value)) for owner in owners for name, value in vars(owner).items()
                         if callable(value) or isinstance(value, property)}
            process = psutil.Process()
            return (functions, list(sys.meta_path), dict(os.environ), threading.enumerate(), process.children(),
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
    found = profile_script("import sys, time; time.sleep(1.5); print({'paddle', 'numpy'} & set(sys.modules))")
    assert found["stdout"] == "set()\n"


def test_a_fault_in_the_probe_is_shown_and_never_reaches_the_loop():
    found = profile_script(
        with_model("""
        from paddlemem.probe.recorder import Recorder
        Recorder.step_measured = lambda *_: 1 / 0
        print(len([train_step() for _ in range(30)]))
        """)
    )
    assert found["stdout"] == "30\n"
    assert found["notes"] == ["Finding steps failed and was turned off. (ZeroDivisionError: division by zero)"]


def test_an_exception_from_the_users_signal_handler_is_not_taken_for_a_fault():
    def time_out(*_):
        raise TimeoutError

    guard, previous = Guard("steps", pytest.fail), signal.signal(signal.SIGUSR1, time_out)
    try:
        with pytest.raises(TimeoutError):
            guard.run(signal.raise_signal, signal.SIGUSR1)
    finally:
        signal.signal(signal.SIGUSR1, previous)
    assert guard.is_on


def test_a_killed_watcher_or_a_deleted_folder_leaves_the_code_running():
    done = run_python("""
        import shutil, time, paddlemem, psutil
        with paddlemem.profile("first") as run:
            (watcher,) = psutil.Process().children()
            watcher.kill()
        assert "The watcher process died" in run.to_dict()["notes"][0] and (run.path / "report.html").exists()
        with paddlemem.profile("second"):
            shutil.rmtree("second")
            time.sleep(0.5)
        print("went on", psutil.Process().children())
    """)
    assert done.stdout == "went on []\n"
    assert "Traceback" not in done.stderr


def test_the_evidence_outlives_a_sigkill():
    code = with_model("""
        import os, time
        kept = []
        for step in range(60):
            train_step()
            kept.append(np.ones(2**18))
        time.sleep(1)
        os.kill(os.getpid(), 9)
    """)
    assert execute(*PADDLEMEM, "run", "-o", "run", write_script(code)).returncode == -9
    found = report()
    assert (found["verdict"], found["steps"], found["ending"]["facts"]["signal"]) == ("leak", 60, "SIGKILL")
    assert found["suspects"][0]["allocated_at"]["line"] == line_of("kept.append", code)


def test_the_watcher_finishes_the_run_when_its_owner_vanishes():
    execute(sys.executable, write_script("import os, paddlemem\nwith paddlemem.profile('run'): os._exit(0)"))
    wait_until(lambda: not Path("run/scratch").exists())
    assert Path("run/report.html").exists()
    assert report()["ending"]["certain"] is False


@pytest.mark.thorough
def test_the_report_tells_the_time_that_paddlemem_took():
    code = """
        import time
        from paddlemem.probe.holders import Holders
        def slow_census(*_): time.sleep(0.05); pauses.append(0.05)
        Holders._record, pauses = slow_census, []
        for _ in range(100): train_step(); time.sleep(0.01)
        print(sum(pauses))
    """
    found = profile_script(with_model(code))
    paused_s = float(found["stdout"])
    assert 0 < paused_s < found["cost"]["own_s"] < found["duration_s"] - 1
    assert 0 < found["cost"]["traced_s"] < found["duration_s"]
    assert "Time in paddlemem" in Path("run/report.html").read_text()
