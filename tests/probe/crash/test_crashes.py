"""Real crashes under `paddlemem run`."""

import os
import re
import shutil
import signal
import sys
from pathlib import Path

import psutil
import pytest

from paddlemem.core.run.folder import RunFolder
from paddlemem.core.run.reader import read_run
from tests.probe.helpers import die, with_heartbeat
from tests.support import PADDLEMEM, execute, line_of, paced, report, started, succeed, wait_until, write_script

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
libc = ctypes.PyDLL(None)  # keeps the GIL, so that no thread runs while its stack is read
libc.malloc.restype = ctypes.c_void_p
for _ in range(25): paced_step()
block = ctypes.c_void_p(libc.malloc(64))
wait_for_heartbeat(); libc.free(block); libc.free(block)
"""


def with_small(folder, size):
    """A command prefix. The mount is in a namespace of its own."""
    command = ("unshare", "--map-root-user", "--mount", "sh", "-c", f'mount -t tmpfs -o size={size} none "$0" && "$@"')
    if execute(*command, folder, "true").returncode:
        pytest.skip("no mount namespace can be made here")
    return (*command, folder)


def test_bad_data_with_no_workers_is_told_while_paddle_waits_for_ever():
    code = paced(
        "import os; print(os.getpid(), flush=True)" + LOADER.replace("FAULT", "None.shape").replace("WORKERS", "0")
    )
    with started(*PADDLEMEM, "run", "-o", "run", write_script(code)) as launcher:
        pid = int(launcher.stdout.readline())
        wait_until(Path("run/report.html").exists)
        hanging = report()["ending"]
        assert any(" ".join(hanging["summary"].split()[:6]) in line for line in launcher.stderr)
        os.kill(pid, signal.SIGKILL)
        launcher.communicate()
    ended = report()["ending"]
    assert (hanging["cause"], ended["cause"]) == ("hung", "data-error")
    assert (hanging["facts"]["samples"], ended["facts"]["samples"], ended["facts"]["last_step"]) == ([205], [205], 51)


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


def test_a_full_dev_shm_is_told():
    code = paced(LOADER.replace("FAULT", "pass").replace("WORKERS", "2").replace("64,", "[2**14, 64],"))
    assert die(code, before=with_small("/dev/shm", "4m"))["cause"] == "shm-exhausted"


@pytest.mark.parametrize("output", ["a pipe", "a file", "a terminal"])
def test_an_abort_has_glibcs_message_and_the_line(output):
    code = paced(with_heartbeat(DOUBLE_FREE))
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


def test_a_second_fault_while_the_stacks_are_written_does_not_hide_the_first():
    """By chance that happens when another thread is running. Here a thread's frame is made unreadable."""
    code = with_heartbeat("""
        import ctypes, threading
        def waits(): time.sleep(100)
        threading.Thread(target=waits, daemon=True).start()
        for _ in range(25): paced_step()
        fields = (ctypes.c_size_t * 20).from_address(id(waits.__code__))
        file_name, abort = list(fields).index(id(waits.__code__.co_filename)), ctypes.PyDLL(None).abort
        wait_for_heartbeat(); fields[file_name] = 8; abort()
    """)
    ending = die(paced(code))
    assert ending["facts"]["signal"] == "SIGABRT"
    assert ending["threads"][0]["stack"][0]["line"] == line_of("= 8", paced(code))
    assert "last seen before the end" in Path("run/report.html").read_text()


def test_boxes_outside_the_image_get_the_cause_that_fits_how_the_process_ended():
    """It segfaults, aborts or hangs by chance, so what happened is found out apart from the report."""
    script = shutil.copy(Path(__file__).with_name("bad_boxes.py"), "train.py")
    with (
        open("train.log", "w") as log,
        started(*PADDLEMEM, "run", "-o", "run", script, stdout=log, stderr=log) as launcher,
    ):
        wait_until(Path("run/report.html").exists, timeout=200)
        ending, output = report()["ending"], Path("train.log").read_text(errors="replace")
        hangs = is_running(read_run(RunFolder.open("run")).processes[0].pid)
        signals = {"SIGSEGV", "SIGABRT"} if hangs else {signal.Signals(-launcher.wait()).name}
    glibc_complained = re.search(r"^(?:\w+\(\): |double free|corrupted |Fatal glibc error)", output, re.MULTILINE)
    assert ending["cause"] == ("hung" if hangs else "heap-corruption" if glibc_complained else "other-crash"), output
    signals |= {"SIGABRT"} if glibc_complained else set()  # a handler may then fail on the damaged heap
    assert ending["facts"]["signal"] in signals | set(re.findall(r"\*\*\* (SIG\w+)", output))
    assert ending["facts"]["file"] == "train.py"


def test_one_huge_request_is_called_that():
    ending = die(paced("for _ in range(30): paced_step()\npaddle.ones([2**40])"))
    facts = ending["facts"]
    assert (ending["cause"], ending["request"], facts["requested_bytes"]) == ("host-oom", "huge", 2**42)
    assert (facts["op"], facts["last_step"], facts["device"]) == ("full", 30, "cpu")


def test_an_allocation_that_fails_after_a_leak_is_put_down_to_the_leak():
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


def test_a_loader_error_that_is_caught_is_no_crash():
    loader = LOADER.replace("FAULT", "None.shape").replace("WORKERS", "2").replace("    paced_step(x)", "        pass")
    code = paced(loader.replace("for x", "try:\n    for x") + "except SystemError: print('caught')")
    assert succeed(*PADDLEMEM, "run", "-o", "run", write_script(code)).stdout == "caught\n"
    assert report()["ending"]["cause"] == "none"


def test_what_a_dead_run_leaves_is_listed_and_removed_and_nothing_else():
    code = paced(with_heartbeat(LOADER.replace("FAULT", "time.sleep(200)").replace("WORKERS", "2")))
    code += "    if (steps := globals().get('steps', 0) + 1) == 50: wait_for_heartbeat(); os.kill(os.getpid(), 9)\n"
    unrelated_file = Path(f"/dev/shm/paddle_{os.getpid()}_1_1")
    unrelated_file.touch()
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
            wait_until(lambda: not any(map(is_running, workers)))
        assert ([path for path in files if path.exists()], unrelated_file.exists()) == ([], True)
    finally:
        unrelated_file.unlink()


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_with_the_monitor_dead_too_the_report_comes_from_the_disk():
    code = paced(
        with_heartbeat("""
        import os, paddlemem
        from paddlemem.session.in_process import InProcessSession
        with paddlemem.profile("run", view="none"):
            for _ in range(40): paced_step()
            InProcessSession.active._monitor.kill()
            wait_for_heartbeat(); os.abort()
    """)
    )
    execute(sys.executable, write_script(code))
    ending = wait_until(lambda: report()["ending"])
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


@pytest.mark.parametrize(
    ("then", "cause"), [("", "host-oom"), ("print('a\\nb\\naccuracy too low', file=sys.stderr)", "other-crash")]
)
def test_an_exit_is_put_down_to_a_printed_error_only_if_that_came_last(then, cause):
    ending = die(
        f"import sys, traceback\ntry: bytes(2**50)\nexcept MemoryError: traceback.print_exc()\n{then}\nexit(3)"
    )
    assert (ending["cause"], ending["certain"]) == (cause, False)
