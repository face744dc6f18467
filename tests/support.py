"""Runs programs for tests, each in a process group of its own that is ended afterwards."""

import contextlib
import io
import json
import os
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import psutil

from paddlemem import cli

MIB = 2**20
PADDLEMEM = (sys.executable, "-m", "paddlemem")

SMALL_MODEL = """\
import numpy as np, paddle
paddle.seed(0)
model = paddle.nn.Sequential(paddle.nn.Linear(64, 64), paddle.nn.ReLU(), paddle.nn.Linear(64, 4))
optimizer = paddle.optimizer.Adam(1e-3, parameters=model.parameters())
def train_step(x=None):
    loss = model(paddle.randn([32, 64]) if x is None else x).square().mean()
    loss.backward(); optimizer.step(); optimizer.clear_grad()
    return float(loss)
"""


def use_test_settings():
    """Before any process is started: one compute thread, English messages, and no run of the user's."""
    os.environ.update(OMP_NUM_THREADS="1", PADDLEMEM_LANG="en")
    os.environ.pop("PADDLEMEM_RUN", None)
    # Each test starts several Pythons, which would each compile the whole package.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def with_model(code):
    return SMALL_MODEL + textwrap.dedent(code)


def paced(code):
    """Also defines `paced_step`, which takes about as long as a real step."""
    return with_model("import time\ndef paced_step(x=None): train_step(x); time.sleep(0.01)\n") + textwrap.dedent(code)


def install_by_hand(folder, name, files):
    """Leaves what `pip install -t` would."""
    record = "".join(f"{path},,\n" for path in files)
    for path, text in {**files, f"{name}-1.0.dist-info/RECORD": record}.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)


def line_of(text, code):
    (number,) = [number for number, line in enumerate(code.splitlines(), 1) if text in line]
    return number


@contextlib.contextmanager
def started(*command, **settings):
    settings = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **settings}
    with subprocess.Popen([*map(str, command)], start_new_session=True, **settings) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def execute(*command, timeout=200, given=None, **settings):
    with started(*command, stdin=subprocess.PIPE, **settings) as process:
        output, errors = process.communicate(given, timeout=timeout)
    return subprocess.CompletedProcess(command, process.returncode, output, errors)


def succeed(*command, **settings):
    done = execute(*command, **settings)
    assert done.returncode == 0, f"exit {done.returncode}\n{done.stdout[-3000:]}\n{done.stderr[-3000:]}"
    return done


def write_script(code, name="train.py"):
    Path(name).write_text(textwrap.dedent(code), encoding="utf-8")
    return name


def run_python(code, **settings):
    return succeed(sys.executable, write_script(code), **settings)


def report(folder="run"):
    """In this process, which saves starting another for nearly every test."""
    with contextlib.redirect_stdout(io.StringIO()) as output:
        assert cli.main(["report", str(folder), "--json"]) == 0
    return json.loads(output.getvalue())


def profile_script(code, *flags, **settings):
    """Returns the report of `paddlemem run`, with the program's standard output under "stdout"."""
    done = succeed(*PADDLEMEM, "run", "-o", "run", *flags, write_script(code), **settings)
    return {**report(), "stdout": done.stdout}


def monitor_of(folder="run"):
    """Its journal is named by its pid."""
    (journal,) = Path(folder).glob("watcher-*.jsonl")
    return psutil.Process(int(journal.stem.removeprefix("watcher-")))


def wait_until(condition, timeout=90):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return result
