"""Real deaths of a real kernel."""

import os
import signal
from pathlib import Path

import psutil
import pytest

from paddlemem.core.run.folder import RunFolder
from paddlemem.core.run.reader import read_run
from tests.kernel import Kernel
from tests.support import MIB, monitor_of, paced, report, wait_until

# It leaks 600 MiB at the most, and notes when each step ended.
LEAKING = """%%paddlemem -o run OPTIONS
kept, times = [], open("times", "w", buffering=1)
for step in range(1, 3000):
    paced_step()
    kept.append(np.ones(2**18 if step < 300 else 1))
    print(time.time(), file=times)
"""


@pytest.fixture
def bare_kernel(tmp_path):
    with Kernel(tmp_path) as kernel:
        assert kernel.run("%load_ext paddlemem").traceback == ""
        yield kernel


@pytest.fixture
def kernel(bare_kernel):
    assert bare_kernel.run(paced("")).traceback == ""
    return bare_kernel


def step_times():
    return [float(line) for line in Path("times").read_text().split()] if Path("times").exists() else []


def seconds_lost(ending):
    times = step_times()
    return times[-1] - times[min(ending["facts"]["last_step"], len(times)) - 1]


def test_a_kernel_killed_at_its_limit_is_explained_after_the_restart(kernel):
    process = psutil.Process(kernel.manager.provisioner.pid)
    limit_bytes = process.memory_full_info().pss + 400 * MIB
    kernel.client.execute(LEAKING.replace("OPTIONS", f"--limit {limit_bytes}"))
    # Well past the limit, since PSS shifts as other tests' processes share Paddle's libraries.
    wait_until(lambda: len(step_times()) >= 280)
    monitor = monitor_of()
    os.kill(process.pid, signal.SIGKILL)

    wait_until(Path("run/report.html").exists)
    wait_until(lambda: not monitor.is_running() or monitor.status() == psutil.STATUS_ZOMBIE)
    ending = report()["ending"]
    assert (ending["cause"], ending["certain"], ending["facts"]["signal"]) == ("host-oom", False, "SIGKILL")
    assert "The leak: kept (Cell 3:5)" in ending["summary"]
    assert ending["threads"][0]["stack"][0]["file"] == "Cell 3"
    assert seconds_lost(ending) < 1

    kernel.restart(now=True)
    assert "last profiled run of this notebook died" in kernel.run("%load_ext paddlemem").text
    assert "Out of RAM, likely" in kernel.run("%paddlemem last").html
    kernel.restart(now=True)
    assert kernel.run("%load_ext paddlemem").text == ""


@pytest.mark.parametrize("now", [False, True])
def test_a_restart_is_not_out_of_memory(kernel, now):
    kernel.client.execute(LEAKING.replace("OPTIONS", ""))
    wait_until(lambda: len(step_times()) >= 100)
    kernel.restart(now)
    wait_until(Path("run/report.html").exists)
    ending, run = report()["ending"], read_run(RunFolder.open("run"))
    # Jupyter collects a killed kernel's status within 0.1 s, which can be before the monitor has read it.
    left_no_trace = now and run.ending.how == "lost" and not run.ends
    assert ending["cause"] == ("other-crash" if left_no_trace else "interrupted")
    assert not left_no_trace or "kernel restart" in Path("run/report.html").read_text()
    assert seconds_lost(ending) < 1


def test_a_restart_between_cells_is_no_death(bare_kernel):
    bare_kernel.run("%paddlemem start -o run")
    bare_kernel.restart(now=False)
    assert (bare_kernel.run("%load_ext paddlemem").text, report()["ending"]["cause"]) == ("", "none")


def test_freeing_leaves_a_generator_that_caught_the_error_running(bare_kernel):
    bare_kernel.run("def tries():\n    try: bytes(2**50)\n    except MemoryError as error: yield error\n    yield 2")
    bare_kernel.run("trying = tries(); raise next(trying)")
    bare_kernel.run("%paddlemem free")
    assert bare_kernel.value("next(trying)") == 2


def test_an_abort_has_the_message_that_never_reaches_the_notebook(kernel):
    os.mkfifo("go")
    kernel.client.execute("""%%paddlemem -o run
import ctypes
libc = ctypes.CDLL(None); libc.malloc.restype = ctypes.c_void_p
for _ in range(30): paced_step()
block = ctypes.c_void_p(libc.malloc(64)); open("go").close()
libc.free(block); libc.free(block)""")
    wait_until(lambda: list(Path("run").glob("probe-*.jsonl")) and report()["steps"] == 30)
    Path("go").write_text("")
    wait_until(Path("run/report.html").exists)
    ending = report()["ending"]
    facts = ending["facts"]
    assert (ending["cause"], facts["last_step"], facts["file"], facts["line"]) == ("heap-corruption", 30, "Cell 3", 6)


def test_a_script_that_dies_under_a_cell_is_explained(bare_kernel):
    Path("train.py").write_text(paced("for _ in range(30): paced_step()\nimport ctypes; ctypes.string_at(0)"))
    shown = bare_kernel.run("%%paddlemem -o run\nimport sys\n!{sys.executable} train.py").html
    ending = report()["ending"]
    assert (ending["cause"], ending["facts"]["signal"], "SIGSEGV" in shown) == ("other-crash", "SIGSEGV", True)


def test_the_guard_leaves_the_kernel_and_its_model(kernel):
    limit_bytes = psutil.Process(kernel.manager.provisioner.pid).memory_full_info().pss + 400 * MIB
    outcome = kernel.run(LEAKING.replace("OPTIONS", f"--guard --limit {limit_bytes}"))
    assert ("MemoryLimitError" in outcome.traceback, "save it now" in outcome.html) == (True, True)
    assert kernel.run("paddle.save(model.state_dict(), 'saved.pdparams')").status == "ok"


def test_what_a_traceback_and_out_hold_is_told_and_freed_and_nothing_else(kernel):
    kernel.run("import gc, weakref; gc.disable(); mine = np.ones(2**22); watched = []")
    kernel.run("def held(n): watched.append(weakref.ref(array := np.ones(n))); return array")
    kernel.run("held(2**23)")
    kernel.run("mine")
    outcome = kernel.run("def fail():\n    batch = held(2**24)\n    paddle.ones([2**40])\nfail()")
    assert "still hold at least 192 MiB of RAM" in outcome.text
    assert kernel.run("{}[0]").text == ""
    kernel.run("fail()")

    kernel.run("_ = 'my own'")
    assert "Released the stored traceback and Out" in kernel.run("%paddlemem free").text
    state = "[watched[0]() is None, watched[-1]() is None, mine.size, _, len(Out)]"
    assert kernel.value(state) == [True, True, 2**22, "my own", 0]


def test_a_pasted_log_is_diagnosed_as_text(bare_kernel):
    outcome = bare_kernel.run("%%paddlemem diagnose\n$ python {train}.py\niter: 40, loss: 1\nKilled\n")
    assert "Out of RAM, likely" in outcome.value
    assert bare_kernel.value("_.facts") == {"last_step": 40, "signal": "SIGKILL"}
