"""Real deaths under `paddlemem run`."""

import os
import shutil
import signal
import sys
from pathlib import Path

import psutil
import pytest

from tests.support import MIB, PADDLEMEM, execute, line_of, paced, report, started, succeed, wait_until, write_script

LOADER = """
import os
class Shrink:
    def __call__(self, index):
        if index == 205:
            FAULT
        return np.ones(64, "float32")
class Samples(paddle.io.Dataset):
    def __len__(self): return 400
    def __getitem__(self, index): return Shrink()(index)
for x in paddle.io.DataLoader(Samples(), batch_size=4, num_workers=WORKERS):
    paced_step(x)
"""
DOUBLE_FREE = """
import ctypes
libc = ctypes.CDLL(None); libc.malloc.restype = ctypes.c_void_p
for _ in range(25): paced_step()
block = ctypes.c_void_p(libc.malloc(64))
time.sleep(0.5); libc.free(block); libc.free(block)
"""


def die(code, *flags, before=()):
    done = execute(*before, *PADDLEMEM, "run", "-o", "run", *flags, write_script(code))
    assert done.returncode
    assert Path("run/report.html").exists()
    return {**report()["ending"], "stderr": done.stderr, "stdout": done.stdout}


def with_small(folder, size):
    """A command prefix. The mount is in a namespace of its own."""
    command = ("unshare", "--map-root-user", "--mount", "sh", "-c", f'mount -t tmpfs -o size={size} none "$0" && "$@"')
    if execute(*command, folder, "true").returncode:
        pytest.skip("no mount namespace can be made here")
    return (*command, folder)


@pytest.mark.thorough
def test_bad_data_with_no_workers_is_told_while_paddle_waits_for_ever():
    code = paced(
        "import os; print(os.getpid(), flush=True)" + LOADER.replace("FAULT", "None.shape").replace("WORKERS", "0")
    )
    with started(*PADDLEMEM, "run", "-o", "run", write_script(code)) as launcher:
        pid = int(launcher.stdout.readline())
        wait_until(Path("run/report.html").exists)
        hanging = report()["ending"]
        os.kill(pid, signal.SIGKILL)
        launcher.communicate()
    ended = report()["ending"]
    assert (hanging["cause"], ended["cause"]) == ("hung", "data-error")
    assert (hanging["facts"]["samples"], ended["facts"]["samples"], ended["facts"]["last_step"]) == ([205], [205], 51)


@pytest.mark.thorough
def test_bad_data_is_the_cause_and_not_the_queue():
    code = paced(LOADER.replace("FAULT", "None.shape").replace("WORKERS", "2"))
    ending = die(code)
    facts = ending["facts"]
    assert (ending["cause"], ending["certain"]) == ("data-error", True)
    assert (facts["samples"], facts["op"], facts["exception"]) == ([205], "Shrink", "AttributeError")
    assert (facts["file"], facts["line"], facts["phase"]) == ("train.py", line_of("None.shape", code), "data")
    assert 45 <= facts["last_step"] <= 51
    assert "not a memory problem" in ending["stderr"]


def test_a_killed_worker_is_the_cause_with_its_batch():
    ending = die(paced(LOADER.replace("FAULT", "os.kill(os.getpid(), 9)").replace("WORKERS", "2")))
    assert (ending["cause"], ending["facts"]["signal"]) == ("other-crash", "SIGKILL")
    assert ending["facts"]["samples"] == [204, 205, 206, 207]
    assert 45 <= ending["facts"]["last_step"] <= 51
    assert "DataLoader worker that died" in ending["summary"]


@pytest.mark.thorough
def test_a_full_dev_shm_is_told():
    code = paced(LOADER.replace("FAULT", "pass").replace("WORKERS", "2").replace("64,", "[2**14, 64],"))
    assert die(code, before=with_small("/dev/shm", "4m"))["cause"] == "shm-exhausted"


@pytest.mark.parametrize("output", ["a pipe", "a file", "a terminal"])
@pytest.mark.thorough(unless="pipe")
def test_an_abort_has_glibcs_message_and_the_line(output):
    code = paced(DOUBLE_FREE)
    before = {
        "a pipe": (),
        "a file": ("sh", "-c", '"$@" > train.log 2>&1', "sh"),
        "a terminal": (
            "env",
            "JPY_PARENT_PID=1",
            sys.executable,
            "-c",
            "import pty, sys; pty.spawn(sys.argv[1:]); 1/0",
        ),
    }
    ending = die(code, before=before[output])
    facts = ending["facts"]
    assert (ending["cause"], facts["signal"], facts["last_step"]) == ("heap-corruption", "SIGABRT", 25)
    assert facts["line"] == ending["threads"][0]["stack"][-1]["line"] == line_of("libc.free", code)
    assert "double free" in ending["evidence"][0]["text"]
    assert "More memory will not help" in ending["summary"]
    shown = Path("train.log").read_text() if output == "a file" else ending["stdout"] + ending["stderr"]
    assert "`Process abort signal` is detected" in shown  # Paddle's own report
    assert "Last step seen" in shown


@pytest.mark.thorough
def test_a_hang_after_a_fatal_message_is_told_while_it_lasts():
    code = """
        import ctypes, os, time
        print(os.getpid(), flush=True)
        time.sleep(1)  # two pipes have no order between them
        os.write(2, b"malloc(): corrupted top size\\n")
        ctypes.CDLL(None).pause()
    """
    with started(*PADDLEMEM, "run", "-o", "run", write_script(code)) as launcher:
        pid = int(launcher.stdout.readline())
        assert any("hangs instead of ending" in line for line in launcher.stderr)
        assert report()["ending"]["cause"] == "hung"
        assert "hangs instead of ending" in Path("run/report.html").read_text()
        os.kill(pid, signal.SIGKILL)
        launcher.communicate()
    assert report()["ending"]["cause"] == "heap-corruption"


@pytest.mark.thorough
def test_boxes_outside_the_image_get_a_report_however_the_process_ends():
    script = shutil.copy(Path(__file__).with_name("bad_boxes.py"), "train.py")
    quiet = {"stdout": -3, "stderr": -3}
    with started(*PADDLEMEM, "run", "-o", "run", script, **quiet):
        wait_until(Path("run/report.html").exists, timeout=200)
        ending = report()["ending"]
    assert ending["cause"] in ("heap-corruption", "other-crash", "hung")
    assert ending["facts"]["signal"] in ("SIGSEGV", "SIGABRT")


def test_one_huge_request_is_called_that():
    ending = die(paced("for _ in range(30): paced_step()\npaddle.ones([2**40])"))
    facts = ending["facts"]
    assert (ending["cause"], ending["request"], facts["requested_bytes"]) == ("host-oom", "huge", 2**42)
    assert (facts["op"], facts["last_step"], facts["device"]) == ("full", 30, "cpu")


@pytest.mark.thorough
def test_an_allocation_at_the_end_of_a_climb_is_the_victim():
    code = paced("""
        import resource
        kept = []
        for step in range(400):
            paced_step()
            kept.append(np.ones(2**18))
            if step == 150:
                size = int(open("/proc/self/statm").read().split()[0]) * 4096
                resource.setrlimit(resource.RLIMIT_AS, (size + 2**26, -1))
            np.ones(2**22)
    """)
    ending = die(code)
    assert (ending["cause"], ending["request"]) == ("host-oom", "victim")
    assert ending["facts"]["line"] == line_of("2**22", code)
    assert f"The leak: kept (train.py:{line_of('kept.append', code)})" in ending["summary"]


def test_an_ordinary_exception_is_not_put_down_to_memory_and_can_be_shared():
    ending = die(paced("for _ in range(5): paced_step()\nprint('Killed'); {}['secret-key']"))
    assert (ending["cause"], ending["facts"]["exception"], ending["facts"]["last_step"]) == (
        "other-crash",
        "KeyError",
        5,
    )
    assert "secret-key" in Path("run/report.html").read_text()
    assert "secret-key" not in succeed(*PADDLEMEM, "report", "run", "--share").stdout


@pytest.mark.thorough
def test_a_loader_error_that_is_caught_is_no_crash():
    loader = LOADER.replace("FAULT", "None.shape").replace("WORKERS", "2").replace("    paced_step(x)", "        pass")
    code = paced(loader.replace("for x", "try:\n    for x") + "except SystemError: pass")
    succeed(*PADDLEMEM, "run", "-o", "run", write_script(code))
    assert report()["ending"]["cause"] == "none"


@pytest.mark.thorough
def test_what_a_dead_run_leaves_is_listed_and_removed_and_nothing_else():
    code = paced(LOADER.replace("FAULT", "time.sleep(200)").replace("WORKERS", "2"))
    code += "    if (steps := globals().get('steps', 0) + 1) == 50: time.sleep(1); os.kill(os.getpid(), 9)\n"
    neighbour = Path(f"/dev/shm/paddle_{os.getpid()}_1_1")
    neighbour.touch()
    try:
        with started(*PADDLEMEM, "run", "-o", "run", write_script(code), stdout=-3, stderr=-3) as launcher:
            launcher.wait(100)
            left = report()["ending"]["leftovers"]
            workers, files = (
                [*filter(psutil.pid_exists, left["pids"])],
                [Path("/dev/shm", n) for n in left["shm_files"]],
            )
            assert workers
            assert any(path.exists() for path in files)
            assert "paddlemem clean" in succeed(*PADDLEMEM, "report", "run").stdout
            succeed(*PADDLEMEM, "clean", "run")
            wait_until(lambda: not any(map(is_running, workers)), timeout=10)
        assert ([path for path in files if path.exists()], neighbour.exists()) == ([], True)
    finally:
        neighbour.unlink()


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_with_the_watcher_dead_too_the_report_comes_from_the_disk():
    code = paced("""
        import os, paddlemem, psutil
        with paddlemem.profile("run", view="none"):
            for _ in range(40): paced_step()
            for child in psutil.Process().children(): child.kill()
            time.sleep(0.5); os.abort()
    """)
    execute(sys.executable, write_script(code))
    ending = wait_until(lambda: report()["ending"], timeout=20)
    assert (ending["facts"]["signal"], ending["facts"]["last_step"]) == ("SIGABRT", 40)
    assert ending["facts"]["line"] == line_of("os.abort", code)


def test_a_full_disk_stops_the_recording_and_not_the_training():
    Path("small").mkdir()
    code = paced("""
        for step in range(150):
            paced_step()
            if step == 30:
                try: open("small/filler", "wb", buffering=0).write(bytes(2**23))
                except OSError: pass
        print("trained")
    """)
    done = succeed(*with_small("small", "2m"), *PADDLEMEM, "run", "-o", "small/run", write_script(code))
    assert done.stdout == "trained\n"
    assert "Writing to the run folder failed" in done.stderr
    assert "Traceback" not in done.stderr


GUARDED = """
import paddlemem
kept = []
try:
    for step in range(400):
        paced_step()
        kept.append(np.ones(2**18))
except paddlemem.MemoryLimitError:
    paddle.save(model.state_dict(), "saved.pdparams")
    print(open("/proc/self/statm").read())
    raise
"""


def test_the_guard_stops_a_leak_just_before_the_limit():
    ending = die(paced(GUARDED), "--guard", "--limit", "700M")
    assert (ending["cause"], ending["facts"]["exception"]) == ("host-oom", "MemoryLimitError")
    # PSS lies between these two, wherever other processes that share Paddle's libraries put it.
    resident, mapped = (int(pages) * 4096 for pages in ending["stdout"].split()[1:3])
    assert (resident > 580 * MIB, resident - mapped < 700 * MIB) == (True, True)
    assert ("The leak: kept" in ending["summary"], Path("saved.pdparams").exists()) == (True, True)


@pytest.mark.thorough
def test_without_the_guard_there_is_only_a_warning():
    done = succeed(*PADDLEMEM, "run", "--limit", "700M", write_script(paced(GUARDED)))
    assert "The limit is near" in done.stderr


@pytest.mark.thorough
def test_the_guard_lets_one_jump_pass_but_not_a_staircase():
    code = paced(
        "kept = []\nfor step in range(1, 160):\n    paced_step()\n    if WHEN: kept.append(np.ones(SIZE * 2**17))"
    )
    succeed(
        *PADDLEMEM,
        "run",
        "-o",
        "once",
        "--guard",
        "--limit",
        "600M",
        write_script(code.replace("WHEN", "step == 90").replace("SIZE", "200")),
    )
    ending = die(code.replace("WHEN", "step % 20 == 0").replace("SIZE", "60"), "--guard", "--limit", "600M")
    assert (ending["facts"]["exception"], ending["facts"]["last_step"] <= 121) == ("MemoryLimitError", True)


@pytest.mark.parametrize(
    ("then", "cause"), [("", "host-oom"), ("print('a\\nb\\naccuracy too low', file=sys.stderr)", "other-crash")]
)
@pytest.mark.thorough
def test_an_exit_is_put_down_to_a_printed_error_only_if_that_came_last(then, cause):
    ending = die(
        f"import sys, traceback\ntry: bytes(2**50)\nexcept MemoryError: traceback.print_exc()\n{then}\nexit(3)"
    )
    assert (ending["cause"], ending["certain"]) == (cause, False)


@pytest.mark.thorough
def test_a_pause_after_another_process_crashed_is_no_hang():
    code = "import time; print('free(): invalid pointer\\ncarrying on', flush=True); time.sleep(9)"
    assert "hangs" not in succeed(*PADDLEMEM, "run", write_script(code)).stderr


@pytest.mark.thorough
def test_the_guard_leaves_a_level_run_alone_however_near_the_limit():
    code = write_script(paced("for _ in range(200): paced_step()\nprint(open('/proc/self/statm').read())"))
    resident = int(succeed(*PADDLEMEM, "run", code).stdout.split()[1]) * 4096
    succeed(*PADDLEMEM, "run", "--guard", "--limit", int(1.03 * resident), code)
