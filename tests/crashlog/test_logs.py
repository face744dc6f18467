"""`paddlemem diagnose`. The logs in logs/ were recorded or composed for it, and their answers are model-labelled."""

import gzip
import io
import json
import lzma
import re
import textwrap
from pathlib import Path

import nbformat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nbformat import v4

import paddlemem
from paddlemem.crashlog import reading, rules
from paddlemem.crashlog.files import diagnose_stream
from paddlemem.crashlog.rules.rule import CAUSE_TITLES
from tests.support import MIB, PADDLEMEM, execute, succeed

LOGS = Path(__file__).with_name("logs")
ANSWERS = json.loads((LOGS / "answers.json").read_text())
GPU_FULL = "Out of memory error on GPU 1. Cannot allocate {} memory on GPU 1, {} memory has been allocated and available memory is only 1.000000GB."  # noqa: E501


def steps(last, first=1):
    return "".join(f"epoch: 1, iter: {step}, loss: 0.5\n" for step in range(first, last + 1))


def raised(exception, file="train.py"):
    return f'Traceback (most recent call last):\n  File "{file}", line 7, in main\n    run()\n{exception}\n'


def each_line(change):
    return lambda text: "".join(change(number, line) + "\n" for number, line in enumerate(text.splitlines())).encode()


def coloured(escape):
    return lambda text: re.sub(r"(\w*Error|INFO|Killed)", rf"{escape}[1;31m\1{escape}[0m", text).encode()


def with_another_rank(text):
    """Its last steps, and the launcher's SIGTERM."""
    lines = [line for each in text.splitlines() for line in [each] * (1 + ("loss" in each and "File" not in each))]
    stopped = ["FatalError: `Termination signal` is detected by the operating system."] * ("echo $?\n0" not in text)
    return "\n".join(lines + stopped).encode()


def wrapped(change):
    return lambda text: "\n".join(part for line in text.splitlines() for part in change(line) or [""]).encode()


def at_column_80(line):
    return [line[start : start + 80] for start in range(0, len(line), 80)]


def as_notebook(text):
    """The cell that ran last comes first, and the source has alarming words."""
    lines = text.splitlines(keepends=True)
    cells = [
        v4.new_code_cell(
            "print('Out of memory error on GPU 0.')",
            execution_count=count,
            outputs=[v4.new_output("stream", name="stderr", text="".join(part))],
        )
        for count, part in ((None, lines[3:]), (1, lines[:3]))
    ]
    return nbformat.writes(v4.new_notebook(cells=cells)).encode()


PASTINGS = {
    "a notebook": as_notebook,
    "gzip": lambda text: gzip.compress(text.encode()),
    "gzip cut short": lambda text: gzip.compress(text.encode())[:-8],
    "xz": lambda text: lzma.compress(text.encode()),
    "docker": each_line(
        lambda _, line: json.dumps(
            {"log": line + "\n", "stream": "stderr", "time": "2024-05-01T10:00:00.1Z"}, separators=(",", ":")
        ).replace("<", "\\u003c")
    ),
    "docker compose": each_line(lambda _, line: f"trainer-1  | {line}"),
    "kubectl": each_line(lambda _, line: f"[pod/train-7d9f-x2/trainer] 2024-05-01T10:00:00.123456789Z {line}"),
    "wrapped": wrapped(at_column_80),
    "wrapped and trimmed": wrapped(lambda line: [part.rstrip() for part in at_column_80(line)]),
    "wrapped between words": wrapped(lambda line: textwrap.wrap(line, 80, break_on_hyphens=False)),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "UTF-16": lambda text: f"训练日志\n{text}".replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 with its start cut off": lambda text: f"log\n{text}".encode("utf-16")[5:],
    "GBK": lambda text: f"开始训练\n{text}".encode("gbk"),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "colours": coloured("\x1b"),
    "colours with no escape": coloured(""),
    "NUL": lambda text: b"\0" * 5000 + text.replace("\n", "\n\0").encode(),
    "progress bars": each_line(lambda n, line: (" 40%|████  | 4/10 [00:01<00:02]\r" if n % 3 == 0 else "") + line),
    "no line breaks": lambda text: " ".join(text.split()).encode(),
    "fences": lambda text: f"It died:\n```text\n{text}```\n".encode(),
    "quoting": each_line(lambda _, line: f"> {line}"),
    "HTML": lambda text: text.replace("<", "&lt;").replace(">", "&gt;").replace('"', "&quot;").encode(),
    "rank prefixes": each_line(lambda _, line: f"[rank0]: {line}"),
    "time prefixes": each_line(lambda n, line: f"2024-05-01T10:00:{n % 60:02}.123456Z {line}"),
    "another rank": with_another_rank,
    "a cut-off start": lambda text: text.encode()[9:],
    "a long run before": lambda text: ("loading shard 1 of the data\n" * 120_000 + text).encode(),
    "much noise after": lambda text: (text + "\n" + "waiting for the pod to end\n" * 120_000).encode(),
}


@pytest.mark.parametrize("name", ANSWERS)
def test_each_log_has_its_cause_and_facts(name):
    found, answer = paddlemem.diagnose(LOGS / name), ANSWERS[name]
    facts = dict(answer["facts"])
    assert found.cause in answer["causes"]
    assert re.fullmatch(facts.pop("op", ".*"), str(found.facts.get("op")))
    assert {key: found.facts.get(key) for key in facts} == facts


@pytest.mark.parametrize("pasting", PASTINGS)
def test_a_log_says_the_same_however_it_was_pasted(pasting):
    def answers(change):
        texts = {name: (LOGS / name).read_text() for name in ANSWERS}
        found = {name: diagnose_stream(io.BytesIO(change(text)), name) for name, text in texts.items()}
        return {name: (each.cause, each.is_certain, each.facts, each.native_frames) for name, each in found.items()}

    pasted, clean = answers(PASTINGS[pasting]), answers(str.encode)
    assert {name: (each, clean[name]) for name, each in pasted.items() if each != clean[name]} == {}


@pytest.mark.parametrize(
    ("ending", "cause", "facts"),
    [
        (raised("OSError: (External) CUDA error(2), out of memory."), "device-oom", {"exception": "OSError"}),
        ("Cannot malloc 49.0002 MB GPU memory. Please shrink", "device-oom", {"requested_bytes": 51380434}),
        ("Out of memory error on npu:3. Cannot allocate 2.000000MB memory on npu:3", "device-oom", {"device": "npu:3"}),
        (
            "MemoryError: \n\nC++ Traceback (most recent call last):\n0   relu_ad_func(paddle::Tensor const&)\n"
            "1   void phi::ReluKernel<float, phi::GPUContext>(phi::GPUContext const&)\n\nError Message Summary:\n"
            "ResourceExhaustedError: \n" + GPU_FULL.format("1.000000MB", "15.000000GB"),
            "device-oom",
            {"op": "relu", "device": "gpu:1", "requested_bytes": MIB},
        ),
        ("MemoryError: (ResourceExhausted) Fail to alloc memory of 4096 size", "host-oom", {"requested_bytes": 4096}),
        (raised("OSError: [Errno 12] Cannot allocate memory"), "host-oom", {"device": "cpu"}),
        (raised("MemoryError: DataLoader worker(1) caught MemoryError with message:"), "host-oom", {}),
        (
            "Container rank 1 status failed cmd ['python'] code -9 log log/workerlog.1",
            "host-oom",
            {"signal": "SIGKILL"},
        ),
        ("train.sh: 行 3:  4242 已杀死               python train.py", "host-oom", {"signal": "SIGKILL"}),
        (" 40%|██  | 40/100 [00:09<00:14,  4.1it/s]Killed", "host-oom", {"signal": "SIGKILL"}),
        ("slurmstepd: error: Detected 1 oom-kill event(s) in StepId=7.batch", "host-oom", {}),
        ("Process finished with exit code -1073740940 (0xC0000374)", "heap-corruption", {"signal": "0xC0000374"}),
        ("free(): invalid next size (normal)\nAborted (core dumped)", "heap-corruption", {"signal": "SIGABRT"}),
        (raised("KeyError: 'lr'") + "double free or corruption (out)\n", "other-crash", {"exception": "KeyError"}),
        (
            "Error: gather.cu.h:67 Assertion `index_value >= 0` failed. The index is out of bounds\n"
            + raised("OSError: (External) CUDA error(719), unspecified launch failure."),
            "illegal-device-access",
            {},
        ),
        ("Assertion `false` failed. The value of label expected >= 0 and < 7, but got 29.", "data-error", {}),
        (raised("FileNotFoundError: a.jpg", "paddle/io/dataloader/fetcher.py"), "data-error", {}),
        (raised("OSError: [Errno 28] No space left on device: 'model.pdparams'"), "other-crash", {}),
        ("elementwise_add raises an exception BadAlloc, CUDA error(2)", "device-oom", {"op": "elementwise_add"}),
        ("^C" + raised("KeyboardInterrupt") + raised("BrokenPipeError: [Errno 32]"), "interrupted", {}),
        ("FatalError: `Termination signal` is detected by the operating system.", "interrupted", {"signal": "SIGTERM"}),
        (
            "ValueError          Traceback (most recent call last)\nCell In[3], line 9\n----> 9 f()\nValueError: bad",
            "other-crash",
            {"exception": "ValueError", "file": "Cell In[3]", "line": 9},
        ),
    ],
)
@pytest.mark.parametrize("noise_lines", [0, 150_000])
def test_other_endings(ending, cause, facts, noise_lines):
    noise = "a line that says nothing\n" * noise_lines
    found = paddlemem.diagnose(f"{noise}{steps(30)}{ending}\n{noise}")
    assert (found.cause, {key: found.facts.get(key) for key in [*facts, "last_step"]}) == (
        cause,
        {**facts, "last_step": 30},
    )


@pytest.mark.parametrize(
    "words",
    [
        "oom_score_adj=0 in room 12; zoom: 2; bloom filter ready",
        "reduce the batch if you run out of memory",
        "Killed 3 stale workers\nclass names: Killed, Alive\nThe job was not Killed\n",
        "MeanSquaredError: 0.12\nRelativeError: 0.3\nValueError: 0",
        '"OOMKilled": false, exit code 0',
        "Exception ignored in: <function __del__>\n" + raised("AttributeError: gone"),
        raised("MemoryError") + steps(40, first=31),
        "INFO: lower the batch if you see CUDA out of memory\nTraining completed.",
        "ERROR: When parsing line a.jpg, error happened with msg: no such image\n" + steps(31, first=31),
        "FatalError: `Termination signal` is detected by the operating system.\nPod completed\nExit code 0",
    ],
)
def test_a_clean_log_with_alarming_words_is_clean(words):
    assert paddlemem.diagnose(f"{steps(30)}{words}\ndone\n").cause == "none"


def test_what_is_not_recognised_is_said_to_be():
    found = paddlemem.diagnose(steps(9) + "FATAL flux capacitor drained\n")
    assert (found.cause, found.certain) == ("other-crash", False)
    assert "[Not recognised]" in str(found)
    assert found.to_dict()["evidence"] == [{"line": 10, "text": "FATAL flux capacitor drained"}]
    assert (paddlemem.diagnose("").certain, paddlemem.diagnose("hello").certain) == (False, False)


def test_only_the_last_of_two_failures_counts():
    assert paddlemem.diagnose(f"{steps(9)}Killed\n{steps(20)}Segmentation fault\n").facts["signal"] == "SIGSEGV"


def test_a_huge_request_is_told_from_the_victim_of_a_climb():
    climbing = "".join(f"iter: {n}, loss: 1, max_mem_allocated: {4000 + 900 * n} MB\n" for n in range(12))
    victim = paddlemem.diagnose(climbing + GPU_FULL.format("9.000000MB", "15.000000GB")).to_dict()
    huge = paddlemem.diagnose(steps(9) + GPU_FULL.format("20.000000GB", "15.000000GB")).to_dict()
    assert (victim["request"], huge["request"], huge["growth"]) == ("victim", "huge", None)
    assert victim["growth"] == {"name": "max_mem_allocated", "first_bytes": 4000 * MIB, "last_bytes": 13_900 * MIB}
    assert paddlemem.diagnose(LOGS / "clean_training_v2.log").to_dict()["growth"] is None


def test_stacks_are_demangled_and_cut():
    def stack(name):
        return paddlemem.diagnose(LOGS / name).to_dict()["native_stack"]

    assert stack("glibc_heap_corruption_v1.log") == ["paddle::framework::Scope::Var"]
    assert stack("std_bad_alloc_v3.log") == ["boxops::PairwiseIou", "pairwise_iou"]


def test_in_a_launchers_folder_the_rank_that_failed_first_is_found():
    Path("log").mkdir()
    Path("log/workerlog.0").write_text(steps(30) + "FatalError: `Termination signal` is detected by")
    Path("log/workerlog.1").write_text("started\n")
    silent = paddlemem.diagnose(Path("log")).to_dict()
    assert (silent["cause"], silent["certain"], silent["log"]) == ("host-oom", False, "workerlog.1")

    Path("log/workerlog.0").write_text("Connection reset by peer\nFatalError: `Process abort signal` is detected by")
    assert paddlemem.diagnose(Path("log")).to_dict()["log"] == "workerlog.1"

    Path("log/workerlog.0").write_text(steps(30))
    Path("log/workerlog.2").write_text(GPU_FULL.format("1.000000GB", "15.000000GB"))
    found = json.loads(succeed(*PADDLEMEM, "diagnose", "log", "--json").stdout)
    assert (found["cause"], found["log"], found["facts"]["last_step"]) == ("device-oom", "workerlog.2", 30)


def test_standard_input_is_read_and_quoted_in_its_own_encoding_and_as_text():
    log = (steps(3) + raised("ValueError: 图片 <b>损坏</b> \x1b]0;title\x07")).encode("gbk")
    shown = succeed(*PADDLEMEM, "diagnose", "--lang", "zh", given=log, text=False).stdout.decode()
    assert "7: ValueError: 图片 <b>损坏</b>" in shown
    assert "崩溃" in shown
    assert "\x1b" not in shown
    assert "&lt;b&gt;损坏" in paddlemem.diagnose(log.decode("gbk"))._repr_html_()


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("none.log", "No such file"),
        ("a.zip", "an archive"),
        ("a.gz", "damaged"),
        ("a.ipynb", "damaged"),
        ("a.bin", "not a text"),
        ("big.log", "4 GiB"),
        ("d", "no log"),
    ],
)
def test_what_is_no_log_is_refused_in_one_line(name, cause):
    Path("a.zip").write_bytes(b"PK\x03\x04")
    Path("a.gz").write_bytes(gzip.compress(b"Killed")[:10] + bytes(range(255, 0, -1)))
    Path("a.ipynb").write_text('{"cells": [{"cell_type": "co')
    Path("a.bin").write_bytes(bytes(range(256)) * 9)
    Path("d").mkdir()
    with open("big.log", "wb") as sparse:
        sparse.truncate(reading.LARGEST_LOG_BYTES + 1)
    done = execute(*PADDLEMEM, "diagnose", name)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert cause in done.stderr


@given(st.lists(st.tuples(st.sampled_from(sorted(ANSWERS)), st.integers(0, 2600), st.integers(0, 900)), max_size=5))
def test_any_scraps_of_logs_get_an_answer(scraps):
    text = "".join((LOGS / name).read_text()[start : start + length] for name, start, length in scraps)
    found = paddlemem.diagnose(text + "\n", lang="zh")
    assert found.cause == "none" or found.to_dict()["evidence"]
    assert str(found).startswith("paddlemem [")


def test_each_rule_can_be_found_in_a_large_log_and_put_into_words():
    for rule in rules.RULES:
        assert all(rule.cues)
        assert rule.cause in CAUSE_TITLES
