"""Op windows leave the user's run as it would be without them."""

import json
import sys
from pathlib import Path

from tests.support import PADDLEMEM, execute, profile_script, with_model, write_script

TENSOR_DATASET = """
class Samples(paddle.io.Dataset):
    def __len__(self): return 400
    def __getitem__(self, index): return paddle.ones([2**16]).reshape([-1, 64]).mean(0)
"""


def windows_of(folder="run"):
    lines = (line for path in Path(folder).glob("probe-*.jsonl") for line in path.read_text().splitlines())
    return [record for record in map(json.loads, lines) if record["kind"] == "OpWindow"]


def test_the_tracer_runs_beside_a_dataset_that_makes_tensors():
    loop = "for x in paddle.io.DataLoader(Samples(), batch_size=40): train_step(x)"
    found = profile_script(with_model(TENSOR_DATASET + loop))
    assert (found["steps"], found["notes"], found["step_peaks"][0]["method"]) == (10, [], "tracer")
    assert {op["layer"] for op in found["ops"] if op["name"] == "reshape"} <= {None}


def test_a_thread_that_is_never_idle_leads_to_the_counter_and_says_so():
    found = profile_script(
        with_model("""
        import hashlib, threading
        threading.Thread(target=hashlib.pbkdf2_hmac, args=("sha256", b"", b"", 2**31 - 1), daemon=True).start()
        for _ in range(5): train_step()
        """)
    )
    assert (found["steps"], found["step_peaks"][0]["method"]) == (5, "counter")
    assert "Another thread" in execute(*PADDLEMEM, "report", "run").stdout


def test_a_profiler_made_in_the_middle_of_a_window_gets_the_tracer():
    found = profile_script(
        with_model("""
        train_step()
        with paddle.profiler.Profiler(on_trace_ready=lambda _: None) as profiler:
            for _ in range(3): train_step(); profiler.step()
        profiler.summary()
        """)
    )
    assert "adam" in found["stdout"]
    assert [window["obstacle"] for window in windows_of()][:2] == [None, "profiler"]


def test_a_worker_forked_within_a_window_does_not_go_on_recording():
    found = profile_script(
        with_model("""
        import os
        def resident(): return int(open("/proc/self/statm").read().split()[1]) * 4096
        train_step()
        if not os.fork():
            x = paddle.ones([1]); x + x
            before = resident()
            for _ in range(100_000): x + x
            print(resident() - before, flush=True); os._exit(0)
        os.wait(); train_step()
        """)
    )
    assert int(found["stdout"]) < 4 * 2**20
    assert [window["obstacle"] for window in windows_of()] == [None, None]


def test_a_mistake_in_the_first_step_has_its_own_traceback():
    script = write_script(with_model("train_step(paddle.ones([8, 63]))"))
    plain, profiled = execute(sys.executable, script), execute(*PADDLEMEM, "run", "--view", "none", script)
    frames = [[line for line in done.stderr.splitlines() if line.startswith("  File")] for done in (plain, profiled)]
    if sys.version_info < (3, 11):  # where a bare `raise` puts the frame back
        frames[1] = [line for line in frames[1] if "paddlemem_hook" not in line]
    assert frames[0] == frames[1] != []
    assert profiled.returncode == plain.returncode == 1


def test_an_interrupt_inside_the_collector_is_not_lost_as_a_window_opens():
    found = profile_script(
        with_model("""
        import gc, signal, traceback
        def interrupt(*_):
            if any(frame.name == "watch_ops" for frame in traceback.extract_stack()):
                gc.callbacks.remove(interrupt); signal.raise_signal(signal.SIGINT)
        gc.callbacks.append(interrupt)
        try: train_step()
        except KeyboardInterrupt: print("interrupted")
        """)
    )
    assert found["stdout"] == "interrupted\n"


def test_a_long_level_run_is_traced_only_at_its_start():
    profile_script(with_model("for _ in range(300): train_step()"))
    assert [window["step"] for window in windows_of()] == [1, 2]


def test_the_patches_go_with_the_window():
    found = profile_script(
        with_model("""
        def patched():
            owners = (paddle, paddle._C_ops, paddle.Tensor, paddle.nn.functional)
            names = (getattr(getattr(value, "__code__", None), "co_filename", "") for owner in owners
                     for value in vars(owner).values() if type(value) is type(patched))
            return sum(name.endswith("ops/calls.py") for name in names)
        counts = []
        for _ in range(3): train_step(); counts.append(patched())
        print(counts)
        """)
    )
    during, *after = json.loads(found["stdout"])
    assert (during > 100, after) == (True, [0, 0])
