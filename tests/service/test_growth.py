"""Growth that no Python object holds: each cause is named, and its remedy saves about what was promised."""

import os
import re
import sys
from pathlib import Path

import pytest

from paddlemem import cli
from tests.service.running import PROGRAMS
from tests.support import MIB, PADDLEMEM, install_by_hand, line_of, report, succeed, write_script

pytestmark = pytest.mark.usefixtures("programs")

# The verdicts that are right, and the variables that are the remedy. The others' is in the program.
CAUSES = {
    "onednn": ({"stable", "inconclusive"}, {"ONEDNN_PRIMITIVE_CACHE_CAPACITY": "0"}),
    "predictor_buffers": ({"stable"}, {}),
    "new_predictors": ({"leak"}, {}),
    "retrace": ({"leak"}, {}),
    "arenas": ({"stable", "inconclusive"}, {"MALLOC_ARENA_MAX": "2"}),
    "fragmentation": ({"stable"}, {}),
}


def profiled(*arguments, **settings):
    succeed(*PADDLEMEM, "run", "-o", "run", "growth.py", *arguments, **settings)
    return report()


def resident_bytes(*arguments, **variables):
    return int(succeed(sys.executable, "growth.py", *arguments, env={**os.environ, **variables}).stdout.split()[-1])


def bug_report(capsys, *flags):
    capsys.readouterr()
    return cli.main(["report", "run", "--bug", *flags]), "".join(capsys.readouterr())


@pytest.mark.parametrize("cause", CAUSES)
def test_the_cause_is_named_and_its_remedy_saves_about_what_was_promised(cause, capsys, monkeypatch):
    if cause == "predictor_buffers":  # or else what large inputs leave free in the heap would be saved too
        monkeypatch.setenv("MALLOC_MMAP_THRESHOLD_", str(MIB))
    verdicts, remedy = CAUSES[cause]
    found = profiled(cause)
    promised = {each["cause"]: each["saved_bytes"] for each in found["savings"]}
    assert found["verdict"] in verdicts, found["summary"]
    assert found["notes"] == []
    assert {cause} <= promised.keys() <= {cause, "fragmentation"}
    saved_bytes = resident_bytes(cause) - resident_bytes(cause, "repaired", **remedy)
    # The promise for arenas errs low, as the guide says.
    assert 0.6 * promised[cause] <= saved_bytes <= (2.5 if cause == "arenas" else 1.6) * promised[cause]
    if cause == "new_predictors":
        assert (found["suspects"][0]["kind"], found["suspects"][0]["items"]) == (cause, 300)
        code, text = bug_report(capsys)
        assert (code, "libpaddle.so" in text, "300 Predictors" in text) == (0, True, True), text


def test_tensors_that_paddle_frees_just_after_a_run_are_not_taken_for_buffers():
    code = """
        import numpy as np, paddle, time
        from engine import infer, make_predictor
        predictor = make_predictor()
        for side in (64, 64, 512, *[64] * 20):
            intermediate = paddle.ones([2**24]) if side == 512 else None  # 64 MiB that outlive the run
            infer(predictor, np.ones((1, 3, side, side), "float32"))
            time.sleep(0.05)
    """
    succeed(*PADDLEMEM, "run", "-o", "run", write_script(code))
    promised = {each["cause"]: each["saved_bytes"] for each in report()["savings"]}
    assert 8 * MIB <= promised["predictor_buffers"] <= 14 * MIB  # the input and output of 512 pixels


@pytest.mark.parametrize("is_installed", [True, False])
def test_a_native_leak_is_named_by_library_function_and_line(is_installed, capsys):
    libraries = Path("libraries").resolve()
    install_by_hand(libraries, "decoder", {"decoder/__init__.py": ""})
    library = (libraries / "decoder" if is_installed else Path.cwd()) / "libdecoder.so"
    succeed("g++", "-O1", "-shared", "-fPIC", "-o", library, PROGRAMS / "decoder.cc")

    found = profiled("native", library, env={**os.environ, "PYTHONPATH": str(libraries)})

    top = found["suspects"][0]
    assert (found["verdict"], found["step_unit"], top["holder"]) == ("leak", "request", None)
    assert (top["native"]["library"], top["native"]["function"]) == ("libdecoder.so", "decoder::make_scratch")
    assert top["allocated_at"] == {"file": "growth.py", "line": line_of("# calls", Path("growth.py").read_text())}
    assert 35_000 <= top["bytes_per_step"] <= 125_000  # of 100,000; it can come out low, as the guide says
    code, text = bug_report(capsys)
    if not is_installed:
        assert (code, "not in an installed library" in text) == (2, True)
        return
    chinese = bug_report(capsys, "--lang", "zh")[1]
    assert re.match(r"# Memory leak of \d+ KiB per request in libdecoder.so", text)
    assert re.match(r"# libdecoder.so 内存泄漏：每个请求 \d+ KiB", chinese)
    for each in (text, chinese):
        assert all(fact in each for fact in ("decoder::make_scratch", found["versions"]["paddle"]))
        assert not any(
            private in each for private in ("growth.py", "library.decode", str(Path.cwd().parent), "native(")
        )
