"""Keeping the end of the output changes nothing about it."""

import signal
import sys

import psutil

from tests.support import PADDLEMEM, execute, run_python, started, succeed, write_script

IN_A_TERMINAL = (sys.executable, "-c", "import pty, sys; pty.spawn(sys.argv[1:])")
QUIETLY = (*PADDLEMEM, "run", "--view", "none")


def relays_of(folder):
    commands = ((process, " ".join(process.info["cmdline"] or ())) for process in psutil.process_iter(["cmdline"]))
    return [process for process, command in commands if "crash/relay.py" in command and str(folder) in command]


def test_every_byte_arrives_in_order_and_a_terminal_stays_one():
    script = write_script("""
        import os
        print(os.isatty(1), os.isatty(2), flush=True)
        for n in range(3000): os.write(1 + n % 2, b"%d \\x1b[1m\\xff\\r\\n" % n)
    """)
    for before in [(), IN_A_TERMINAL, ("env", "JPY_PARENT_PID=1", *IN_A_TERMINAL), ("sh", "-c", '"$@" 2>&1', "sh")]:
        plain, profiled = (execute(*before, *how, script, text=False) for how in [(sys.executable,), QUIETLY])
        assert (profiled.stdout, profiled.stderr) == (plain.stdout, plain.stderr)
        assert len(plain.stdout) > 10_000


def test_output_goes_on_when_the_monitor_and_the_relay_are_killed(tmp_path):
    script = write_script("print('ready', flush=True); input()\nfor n in range(100_000): print(n)")
    with started(*QUIETLY, script, stdin=-1) as launcher:
        launcher.stdout.readline()
        (monitor,) = [c for c in psutil.Process(launcher.pid).children() if "paddlemem.monitor.loop" in c.cmdline()]
        (relay,) = relays_of(tmp_path)
        for process in (relay, monitor):
            process.send_signal(signal.SIGKILL)
        output, _ = launcher.communicate("\n", timeout=60)
    assert (launcher.returncode, output.split()) == (0, [str(n) for n in range(100_000)])


def test_a_slow_reader_has_all_output_before_the_report():
    slowly = "import os, time\nwhile data := os.read(0, 8192): os.write(1, data); time.sleep(0.1)"
    command = ("sh", "-c", f'"$@" 2>&1 | {sys.executable} -c "{slowly}"', "sh", *PADDLEMEM, "run")
    output = succeed(*command, write_script("for n in range(50_000): print(n)")).stdout
    assert output.partition("paddlemem [")[0].split() == [str(n) for n in range(50_000)]


def test_a_terminal_that_can_be_typed_into_is_left_alone():
    script = write_script("import os; print(os.ttyname(0) == os.ttyname(1) == os.ttyname(2))")
    assert succeed(*IN_A_TERMINAL, *QUIETLY, script).stdout == "True\n"


def test_a_closed_pipe_still_reaches_the_program():
    script = write_script("import time\nfor _ in range(3000): print('y', flush=True); time.sleep(0.01)")
    assert "BrokenPipeError" in succeed("sh", "-c", '"$@" | head -1', "sh", *QUIETLY, script).stderr


def test_the_users_faulthandler_keeps_its_file():
    for order in ["ENABLE\nwith PROFILE: ABORT", "with PROFILE: ENABLE\nABORT"]:
        code = order.replace("ENABLE", "faulthandler.enable(file)").replace("PROFILE", "paddlemem.profile(view='none')")
        header = "import faulthandler, os, paddlemem\nfile = open('fault.txt', 'w')\n"
        execute(sys.executable, write_script(header + code.replace("ABORT", "os.abort()")))
        with open("fault.txt") as file:
            assert file.readline() == "Fatal Python error: Aborted\n"


def test_descriptors_and_signal_handlers_are_put_back():
    run_python("""
        import faulthandler, os
        faulthandler.enable()
        import paddle, paddlemem
        from paddlemem.probe.crash.fatal import _actions
        def state():
            handlers = [action[0] for action in _actions().values()]
            return os.fstat(1).st_ino, os.fstat(2).st_ino, faulthandler.is_enabled(), handlers
        before = state()
        with paddlemem.profile(view="none"):
            assert state() != before
        assert state() == before
        with paddlemem.profile(view="none", tail=False):
            assert state()[:2] == before[:2]
    """)
