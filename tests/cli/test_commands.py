import json
import os
import signal
import sys
from pathlib import Path

import pytest

from tests.core.run.samples import SAMPLE
from tests.support import (
    MIB,
    PADDLEMEM,
    execute,
    line_of,
    profile_script,
    report,
    run_python,
    started,
    succeed,
    wait_until,
    with_model,
    write_script,
)

LEAK = with_model("""
    def train():
        kept = []
        for step in range(120):
            train_step()
            kept.append(np.ones(2**17))
""")


def test_run_and_profile_give_the_same_result():
    from_command = profile_script(f"{LEAK}train()", "--limit", "3G", "--name", "same")
    run_python(f"{LEAK}import paddlemem\nwith paddlemem.profile('block', limit='3G', name='same'):\n    train()")

    for found in (from_command, report("block")):
        assert (found["name"], found["verdict"], found["steps"], found["limit_bytes"]) == (
            "same",
            "leak",
            120,
            3 * 2**30,
        )
        assert found["suspects"][0]["allocated_at"] == {"file": "train.py", "line": line_of("kept.append", LEAK)}
        assert found["suspects"][0]["bytes_per_step"] == pytest.approx(MIB, rel=0.15)
        assert (
            found["forecast"]["earliest_step"]
            < (3 * 2**30 - found["peak_bytes"]) / MIB + 120
            < found["forecast"]["latest_step"]
        )
    text = succeed(*PADDLEMEM, "report", "run").stdout
    assert from_command["summary"] in text
    assert "kept.append(np.ones(2**17))" in text
    assert sorted(path.suffix for path in Path("run").iterdir()) == [".html", *[".json"] * 2, *[".jsonl"] * 3]


def test_training_under_a_shell_script_or_an_import_is_probed():
    write_script(f"{LEAK}train()", "job.py")
    succeed(*PADDLEMEM, "run", "-o", "run", "--", "sh", "-c", f"'{sys.executable}' -c 'import job'; true")
    found = report()
    assert (found["verdict"], found["steps"], found["suspects"][0]["process"]) == ("leak", 120, "child")
    assert found["suspects"][0]["allocated_at"] == {"file": "job.py", "line": line_of("kept.append", LEAK)}


def test_a_program_with_no_probe_is_judged_from_outside():
    succeed(*PADDLEMEM, "run", "-o", "run", "--", "sleep", "5")
    assert (report()["verdict"], report()["steps"]) == ("stable", None)


def test_a_leak_with_no_paddle_is_judged_by_time():
    code = "import time\nkept = []\nfor _ in range(200):\n    kept.append(b'x' * 2**19)\n    time.sleep(0.02)\n"
    found = profile_script(code)
    assert (found["verdict"], found["steps"], found["growth"]["bytes_per_step"]) == ("leak", None, None)
    assert found["suspects"][0]["allocated_at"]["line"] == 4


def test_a_leak_after_the_last_step_has_its_line():
    code = with_model("""
        import time
        for _ in range(30):
            train_step()
        model.eval()
        kept = []
        for _ in range(500):
            kept.append(model[0](paddle.ones([1024, 64])).numpy())
            time.sleep(0.01)
    """)
    found = profile_script(code)
    assert (found["verdict"], found["growth"]["phase"]) == ("leak", "evaluation")
    assert found["suspects"][0]["allocated_at"]["line"] == line_of("kept.append", code)


def test_importing_paddle_and_building_a_model_is_no_leak():
    found = profile_script(
        "import paddle\nmodel = paddle.nn.LayerList(paddle.nn.Linear(1024, 1024) for _ in range(60))"
    )
    assert found["verdict"] != "leak"


def test_a_leak_on_a_device_counter_is_not_called_stable():
    """Drives Paddle's own device counter, which a CPU build has too."""
    found = profile_script(
        with_model("""
        import ctypes
        kind = ctypes.create_string_buffer(32)  # a libstdc++ string: pointer, length, then the letters
        words = (ctypes.c_size_t * 2).from_buffer(kind)
        words[:] = ctypes.addressof(kind) + 16, 9
        kind[16:25] = b"Allocated"
        name = "_ZN6paddle6memory22DeviceMemoryStatUpdateERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEEil"
        update = getattr(ctypes.CDLL(paddle.base.libpaddle.__file__), name)
        import time
        for _ in range(100):
            update(kind, 1, ctypes.c_int64(2**21))
            train_step()
            time.sleep(0.01)
        """)
    )
    (suspect,) = found["suspects"]
    assert (found["verdict"], suspect["memory"]) == ("leak", "device")
    assert suspect["bytes_per_step"] == pytest.approx(2 * MIB, rel=0.05)


SELF_PORTRAIT = """
import sys, queue
print(queue.IS_OWN, __name__, __file__, sys.argv, sys.path, input(), getattr(sys, "customised", None))
raise SystemExit(7)
"""


@pytest.mark.parametrize("target", [["job.py"], ["-m", "job"]])
def test_the_program_sees_and_returns_what_it_would_alone(target):
    write_script(SELF_PORTRAIT, "job.py")
    write_script("IS_OWN = True", "queue.py")
    Path("site").mkdir()
    write_script("import sys; sys.customised = True", "site/sitecustomize.py")
    words = [*target, "-o", "a b", "--", "--limit", "中文"]
    command = Path(sys.executable).with_name("paddlemem")  # `python -m` would itself import that queue.py
    settings = {"given": "typed\n", "env": {**os.environ, "PYTHONPATH": "site"}}
    alone, profiled = execute(sys.executable, *words, **settings), execute(command, "run", *words, **settings)

    assert (profiled.returncode, profiled.stdout) == (7, alone.stdout)
    assert alone.stdout.endswith("typed True\n")


def test_a_traceback_is_the_programs_own():
    script = write_script("def fail():\n    raise ValueError('x')\nfail()")
    assert execute(*PADDLEMEM, "run", "--view", "none", script).stderr == execute(sys.executable, script).stderr


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_an_interrupt_reaches_the_program_exactly_once(send):
    code = """
        import time
        try:
            print("ready", flush=True); time.sleep(60)
        finally:
            time.sleep(1); print("cleaned up")
    """
    with started(*PADDLEMEM, "run", "-o", "run", write_script(code)) as process:
        process.stdout.readline()
        wait_until(lambda: list(Path("run").glob("watcher-*.jsonl")))
        send(process.pid, signal.SIGINT)
        output, _ = process.communicate(timeout=60)
    assert (process.returncode, output) == (-signal.SIGINT, "cleaned up\n")
    assert report()["ending"]["cause"] == "interrupted"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["run", "--limt", "1G", "job.py"], "--limt"),
        (["run", "--limit", "lots", "job.py"], "'lots' is not a size"),
        (["run", "--limit", "16", "job.py"], "give it a unit"),
        (["run", "--view", "3d", "job.py"], "invalid choice"),
        (["run", "-o", "taken", "job.py"], "'taken' already exists"),
        (["run", "-o", "job.py/run", "job.py"], "cannot write the run to 'job.py/run'"),
        (["run", "-o", "", "job.py"], "is empty"),
        (["run", "missing.py"], "no such file"),
        (["run", "--", "no-such-command"], "no such command"),
        (["run"], "name what to run"),
        (["report", "taken"], "has no run.json"),
        (["report", "missing"], "does not exist"),
        (["report", "job.py"], "it is a file"),
        (["report", SAMPLE, "--html", "job.py"], "is not a paddlemem report"),
        (["report", SAMPLE, "--html", "no/such.html"], "cannot write"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(words, cause):
    def files():
        return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}

    write_script("open('ran', 'w')", "job.py")
    Path("taken").mkdir()
    before, done = files(), execute(*PADDLEMEM, *words)
    assert (done.returncode, done.stdout, done.stderr.count("\n"), files()) == (2, "", 1, before)
    assert cause in done.stderr


def test_the_json_has_the_promised_keys():
    found = json.loads(succeed(*PADDLEMEM, "report", SAMPLE, "--json").stdout)
    assert (found["format"], found["ops"]) == (1, None)
    suspect = found["suspects"][0]
    assert (suspect["memory"], suspect["process"], suspect["holder"]) == ("host", "main", "kept")
    assert suspect["kept_at"] == {"file": "train.py", "line": 11}
    assert type(suspect["grown_bytes"]) is type(suspect["bytes_per_step"]) is int


def test_a_short_run_in_a_chinese_folder_is_honest_in_chinese_and_in_ascii():
    script = write_script("pass", "训练.py")
    assert "运行太短" in succeed(*PADDLEMEM, "run", "-o", "记录", "--lang", "zh", script).stderr
    ascii_only = {**os.environ, "PYTHONIOENCODING": "ascii"}
    assert "Too little ran" in succeed(*PADDLEMEM, "report", "记录", "--lang", "en", env=ascii_only).stdout


def test_kept_batches_from_workers_are_a_leak_of_shared_memory():
    found = profile_script(
        with_model("""
        import time
        class Rows(paddle.io.Dataset):
            def __len__(self): return 16 * 200
            def __getitem__(self, index): return np.ones(64, "float32"), np.ones(2048, "float32")
        kept = []
        for x, y in paddle.io.DataLoader(Rows(), batch_size=16, num_workers=2):
            train_step(x)
            kept.append(y)
            time.sleep(0.02)
        """)
    )
    assert (found["verdict"], found["suspects"][0]["memory"]) == ("leak", "shm")
    assert found["suspects"][0]["bytes_per_step"] == pytest.approx(16 * 2048 * 4, rel=0.25)
