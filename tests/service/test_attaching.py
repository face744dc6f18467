"""How an attach begins and ends, and what stops one. The targets are small programs with no Paddle."""

import contextlib
import os
import signal
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest

from paddlemem import cli
from paddlemem.session.attach.checks import obstacle_from
from paddlemem.session.attach.injector import ASLEEP, Injection
from tests.installed.environments import interpreter
from tests.kernel import Kernel
from tests.support import PADDLEMEM, execute, line_of, report, started, succeed, wait_until, write_script

# Answers each line of its input with whether it has a probe, also in a fork.
TARGET = """
    import os, select, sys
    close = os.close
    print("ready", flush=True)
    while True:
        if select.select([0], [], [], 0.05)[0]:
            if input() == "fork" and os.fork():
                os.wait()
                continue
            print(os.close is not close, flush=True)
            if os.getppid() != int(sys.argv[1]):
                os._exit(0)
"""
# Its own thread sends the requests. All of them together add less than the heap drifts by.
SLOW_LEAK = """
    import http.client, http.server, threading, time
    sessions = []
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            sessions.append(bytes([1]) * 3000)
            self.send_response_only(204); self.end_headers()
    server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print("ready", flush=True)
    for _ in range(20_000):
        connection = http.client.HTTPConnection(*server.server_address)
        connection.request("GET", "/"); connection.getresponse().read(); connection.close()
        time.sleep(0.015)
"""
# Waits for a line, and tells whether anything ran on its stack meanwhile.
WAITING_IN_C = r"""
#include <stdio.h>
#include <unistd.h>
void wait_for_a_line(void) {
  char line;
  write(1, "ready\n", 6);
  read(0, &line, 0);
  volatile char* unused = (char*)__builtin_frame_address(0) - 4096 - 160;
  int changed = 0;
  for (int i = 0; i < 4096; i++) unused[i] = 90;
  read(0, &line, 1);
  for (int i = 0; i < 4096; i++) changed |= unused[i] != 90;
  dprintf(1, changed ? "called\n" : "untouched\n");
}
"""
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


@contextlib.contextmanager
def target(code=TARGET, before=(), python=sys.executable):
    with started(*before, python, write_script(code, "target.py"), os.getpid(), stdin=-1) as process:
        assert process.stdout.readline() == "ready\n"
        yield process


def has_probe(process, line=""):
    print(line, file=process.stdin, flush=True)
    return {"True\n": True, "False\n": False}[process.stdout.readline()]


def refusal(pid, before=(), **settings):
    done = execute(*before, *PADDLEMEM, "attach", pid, "-o", "refused", **settings)
    assert (done.returncode, done.stderr.count("\n"), Path("refused").exists()) == (2, 1, False), done.stderr
    assert done.stderr.endswith(f"paddlemem watch {pid}\n")
    return done.stderr


def was_touched(pid):
    return "_inject" in Path(f"/proc/{pid}/maps").read_text()


def is_traced(pid):
    return "TracerPid:\t0" not in Path(f"/proc/{pid}/status").read_text()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_the_probe_is_taken_out_however_the_attach_ends(number):
    with target() as process, started(*PADDLEMEM, "attach", process.pid, "-o", "run", "--duration", 200) as attach:
        assert "Recording process" in attach.stderr.readline()
        assert (has_probe(process), has_probe(process, "fork")) == (True, False)
        if number == signal.SIGINT:
            assert "already recording" in refusal(process.pid)
        os.killpg(attach.pid, number)
        assert attach.wait() == (0 if number == signal.SIGINT else -number)
        wait_until(lambda: not has_probe(process) and psutil.Process(process.pid).num_threads() == 1)
        wait_until(lambda: not Path("run/scratch").exists())
    assert report()["ending"] == {"cause": "none", "certain": False, "facts": {}}
    assert Path("run/report.html").exists()


def test_a_kill_while_the_debugger_waits_leaves_no_breakpoint_behind():
    code = "print('ready', flush=True); print(len([input(), bytes(9999)]))"
    with target(code) as process, started(*PADDLEMEM, "attach", process.pid, "-o", "run") as attach:
        wait_until(lambda: is_traced(process.pid))
        time.sleep(1)  # for it to set them
        os.killpg(attach.pid, signal.SIGKILL)
        wait_until(lambda: not is_traced(process.pid))
        assert (process.communicate("\n"), process.returncode) == (("2\n", ""), 0)


def test_the_debugger_calls_nothing_where_the_target_happened_to_stop():
    Path("waiting.c").write_text(WAITING_IN_C)
    succeed("gcc", "-shared", "-fPIC", "-o", "waiting.so", "waiting.c")
    with target("import ctypes; ctypes.CDLL('./waiting.so').wait_for_a_line()") as process:
        giving_up = threading.Event()
        giving_up.set()
        assert Injection(process.pid, "pass").fault(giving_up) == ASLEEP
        assert process.communicate("\n") == ("untouched\n", "")


def test_a_target_that_ends_meanwhile_ends_as_it_would_have():
    code = "import select, sys\nprint('ready', flush=True)\nwhile not select.select([0], [], [], 0.05)[0]: pass"
    with target(code) as process, started(*PADDLEMEM, "attach", process.pid, "-o", "run") as attach:
        assert "Recording process" in attach.stderr.readline()
        assert (process.communicate("\n"), process.returncode, attach.wait()) == (("", ""), 0, 0)
    assert report()["ending"]["cause"] == "none"


def test_an_idle_process_is_not_called_stable():
    with target() as process:
        succeed(*PADDLEMEM, "attach", process.pid, "-o", "run", "--duration", 9)
    assert (report()["verdict"], "idle" in report()["summary"]) == ("inconclusive", True), report()["summary"]


def test_a_leak_too_slow_for_the_memory_to_show_is_found_by_its_holder():
    with target(SLOW_LEAK) as process:
        succeed(*PADDLEMEM, "attach", process.pid, "-o", "run", "--duration", 10)
    found = report()
    assert found["verdict"] == "leak", found["summary"]
    top = found["suspects"][0]
    assert (top["holder"], top["kept_at"]["line"]) == ("sessions", line_of("sessions.append", SLOW_LEAK))
    assert top["bytes_per_step"] == pytest.approx(3000, rel=0.3)


def test_what_is_not_python_is_refused():
    with started("sleep", 100) as process:
        assert "not a Python process" in refusal(process.pid)


def test_another_version_of_python_is_refused():
    version = "3.12" if sys.version_info[:2] != (3, 12) else "3.13"
    with target(python=interpreter(version)) as process:
        assert f"It runs Python {version}," in refusal(process.pid)
        assert not was_touched(process.pid)


def test_a_stopped_process_is_refused():
    with target() as process:
        process.send_signal(signal.SIGSTOP)
        assert f"kill -CONT {process.pid}" in refusal(process.pid)


def test_with_no_debugger_the_remedy_is_given_in_either_language():
    with target() as process:
        assert "apt-get install gdb" in refusal(process.pid, env={**os.environ, "PATH": ""})
        assert "调试器" in refusal(process.pid, env={**os.environ, "PATH": "", "PADDLEMEM_LANG": "zh"})


def test_a_ban_on_ptrace_is_found_on_a_trial_process():
    banning = """
        import ctypes, os, platform, struct, sys
        ptrace = {"x86_64": 101, "aarch64": 117}[platform.machine()]
        rules = [(0x20, 0, 0, 0), (0x15, 0, 1, ptrace), (6, 0, 0, 0x50001), (6, 0, 0, 0x7FFF0000)]
        code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
        libc = ctypes.CDLL(None)
        assert not libc.prctl(38, 1, 0, 0, 0)
        assert not libc.prctl(22, 2, struct.pack("HP", len(rules), ctypes.addressof(code)))
        os.execv(sys.argv[1], sys.argv[1:])
    """
    with target() as process:
        assert "--cap-add SYS_PTRACE" in refusal(process.pid, before=[sys.executable, write_script(banning)])
        assert not was_touched(process.pid)
    assert "ptrace_scope=0" in obstacle_from("You most likely do not have permission", "1").in_language("en")


@needs_root
def test_another_users_process_is_refused_with_the_command_to_use():
    with started("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "sleep", 100) as process:
        wait_until(lambda: psutil.Process(process.pid).name() == "sleep")
        assert "sudo setpriv --reuid=65534" in refusal(process.pid)


@needs_root
def test_a_process_in_another_namespace_is_refused():
    with target(before=["unshare", "--net"]) as process:
        assert f"nsenter -a -t {process.pid}" in refusal(process.pid)


@pytest.mark.parametrize("duration", ["0", "-1", "nan", "inf", "soon"])
def test_a_bad_duration_gets_one_line(duration, capsys):
    assert cli.main(["attach", "0", f"--duration={duration}"]) == 2
    assert capsys.readouterr().err == f"paddlemem: --duration takes a number of seconds above 0, not {duration!r}\n"


def test_the_magic_shows_it_live_and_an_interrupt_only_detaches(tmp_path):
    with target() as process, Kernel(tmp_path) as kernel:
        kernel.run("%load_ext paddlemem")

        def interrupt_when_attached():
            wait_until(lambda: has_probe(process))
            kernel.manager.interrupt_kernel()

        threading.Thread(target=interrupt_when_attached, daemon=True).start()
        outcome = kernel.run(f"%paddlemem attach {process.pid} --duration 100")
        assert (outcome.status, outcome.has_widget, "pm-verdict" in outcome.html) == ("ok", True, True)
        assert (kernel.last_report()["name"], has_probe(process)) == ("target", False)
