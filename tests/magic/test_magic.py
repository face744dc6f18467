"""The magics, in a real kernel."""

import re
import sys

import pytest

from tests.kernel import Kernel
from tests.support import SMALL_MODEL, succeed

LEAK = "kept = []\nfor step in range(200):\n    train_step()\n    kept.append(np.ones(2**17))\n"


@pytest.fixture(scope="module")
def shared_kernel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("notebook")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IPYTHONDIR", str(folder / ".ipython"))
        kernel = Kernel(folder)
    with kernel:
        assert kernel.run(f"%load_ext paddlemem\nimport asyncio, time\n{SMALL_MODEL}").status == "ok"
        yield kernel


@pytest.fixture
def kernel(shared_kernel):
    """What earlier tests freed goes back to the system, or a leak would fill it and not raise resident memory."""
    if sys.platform == "linux":
        assert shared_kernel.run("import ctypes; ctypes.CDLL(None).malloc_trim(0);").status == "ok"
    return shared_kernel


def test_a_leak_is_found_at_its_cell_line_each_time_and_nothing_stays(kernel):
    state = (
        "import os, psutil, paddlemem.probe.threads\nshell = get_ipython()\n"
        "[len(psutil.Process().children()), list(paddlemem.probe.threads.running), "
        "dict(os.environ), {name: len(calls) for name, calls in shell.events.callbacks.items()}, "
        "'clear_output' in vars(shell.display_pub), id(paddle.optimizer.Adam.step)]"
    )
    before = kernel.value(state)
    for _ in range(2):
        outcome = kernel.run(f"%%paddlemem\n{LEAK}")
        assert "Leaking" in outcome.html
        assert f"Cell {outcome.count}:5" in outcome.html
        assert "kept.append(np.ones(2**17))" in outcome.html
        assert kernel.value(state) == before


def test_the_cell_behaves_as_it_would_alone(kernel):
    body = "listed = !echo shell\n%time inner = 2\nawait asyncio.sleep(0)\n(listed[0], inner)"
    outcome = kernel.run(f"%%paddlemem\nfrom __future__ import annotations\n{body}")
    assert outcome.value == "('shell', 2)"
    assert kernel.value(f"Out[{outcome.count}], inner") == (("shell", 2), 2)
    assert "Too little ran" in outcome.html
    assert "data:image/svg+xml" in outcome.html
    assert kernel.run("%%paddlemem\n1 + 1;").value is None


def test_an_exception_has_its_own_line_and_stops_run_all(kernel):
    outcome = kernel.run("%%paddlemem\n\ndef fail():\n    1 / 0\nfail()")
    assert outcome.status == "error"
    assert re.findall(r"Cell In\[\d+\], line (\d)", outcome.traceback) == ["5", "4"]
    assert "File " not in outcome.traceback
    assert "ZeroDivisionError: division by zero" in outcome.html
    assert "run_line_magic" not in kernel.run("%%paddlemem --view static\n1 / 0").traceback


@pytest.mark.parametrize("wait", ["while True: train_step()", "while True: await asyncio.sleep(0.01)"])
def test_an_interrupt_stops_run_all_and_the_profile_is_shown(kernel, wait):
    outcome = kernel.run(f"%%paddlemem\nprint('go', flush=True)\n{wait}", interrupt_at="go")
    assert outcome.status == "error"
    assert "The run was interrupted." in outcome.html
    assert kernel.last_report()["ending"]["cause"] == "interrupted"


@pytest.mark.parametrize(
    ("first_line", "cause"),
    [
        ("%%paddlemem --nope", "unrecognized arguments: --nope"),
        ("%%paddlemem --limit 3x", "not a size"),
        ("%%paddlemem -o .", "already exists"),
        ("%%paddlemem --name 'open", "No closing quotation"),
        ("%paddlemem stop", "no recording is running"),
        ("%paddlemem", "write start, stop, last, attach, diff"),
        ("%paddlemem top many", "invalid int value"),
        ("%%paddlemem --join", "name it with -o"),
    ],
)
def test_bad_input_gets_one_line_before_any_code_runs(kernel, first_line, cause):
    outcome = kernel.run(f"{first_line}\nprint('ran')")
    assert (outcome.status, outcome.displays, outcome.text.count("\n")) == ("error", {}, 1)
    assert cause in outcome.text


def test_start_and_stop_record_across_cells_and_mark_each(kernel):
    cells = [
        "%paddlemem start -o across\nkept = []",
        LEAK.replace("kept = []", ""),
        "1 / 0",
        LEAK.replace("kept = []", ""),
    ]
    counts = [kernel.run(cell).count for cell in cells]
    assert "already running" in kernel.run("%%paddlemem\npass").text
    stop = kernel.run("%paddlemem stop")

    assert "Leaking" in stop.html
    assert kernel.last_report()["steps"] == 400
    marks = kernel.value("[mark.label for mark in result._findings().timeline.cells]")
    assert marks == [f"Cell {count}" for count in range(counts[0], stop.count + 1)]
    again = kernel.run("import paddlemem\npaddlemem.load('across')")
    assert again.has_widget
    assert f"Cell {counts[1]}:3" in again.html or f"Cell {counts[3]}:3" in again.html


@pytest.mark.parametrize("is_one_cell", [True, False])
def test_a_short_leak_that_starts_late_has_its_holder_and_lines(kernel, is_one_cell):
    a_minute = "import time; from paddlemem.probe.probe import Probe; Probe.active.state.clock.busy_s += 60"
    leak = "late = []\nfor step in range(150):\n    train_step(); time.sleep(0.02)\n    late.append(np.ones(2**18))"
    cells = [f"{a_minute}\n{leak}"] if is_one_cell else [f"for _ in range(300): train_step()\n{a_minute}", leak]
    for cell in ("%paddlemem start", *cells, "%paddlemem stop", "del late"):
        kernel.run(cell)
    suspect = kernel.last_report()["suspects"][0]
    assert suspect["holder"] == "late"
    assert suspect["allocated_at"] == suspect["kept_at"]


def test_other_cell_magics_work_above_and_below(kernel):
    loop = "for _ in range(25): train_step()"
    for code in (f"%%paddlemem\n%%capture\n{loop}", f"%%time\n%%paddlemem\n{loop}", f"%%paddlemem\n%%prun -q\n{loop}"):
        assert "25 steps" in kernel.run(code).html
    assert "25 steps" in kernel.run(f"get_ipython().run_cell_magic('paddlemem', '', {loop!r})").html


def test_a_leak_under_the_time_magic_has_its_cell_line(kernel):
    outcome = kernel.run(f"%%paddlemem\n%%time\n{LEAK}")
    assert f"Cell {outcome.count}:6" in outcome.html
    assert "kept.append(np.ones(2**17))" in outcome.html


def test_a_script_run_with_a_shell_escape_is_profiled(kernel):
    kernel.run(f"%%writefile job.py\n{SMALL_MODEL}{LEAK}")
    assert "job.py:12" in kernel.run(f"%%paddlemem\n!'{sys.executable}' job.py").html


def test_a_script_under_run_names_its_holder(kernel):
    kernel.run(f"%%writefile ran.py\n{SMALL_MODEL}{LEAK.replace('kept', 'in_script')}")
    kernel.run("%%paddlemem\n%run ran.py")
    top = kernel.last_report()["suspects"][0]
    assert (top["holder"], top["kept_at"]) == ("in_script", {"file": "ran.py", "line": 12})


def test_top_lists_variables_outputs_and_the_last_traceback(kernel):
    kernel.run("%reset -f out\ntable = {'<b>': np.ones(2**25)}")
    kernel.run("np.ones(2**24)")
    kernel.run("def fail(batch): 1 / 0\nfail(np.ones(3 * 2**22))")
    outcome = kernel.run("%paddlemem top 30")
    (shown,) = outcome.displays.values()
    for row in (r'table\["<b>"\] +256 MiB', "Out +128 MiB", "sys.last_traceback +96 MiB"):
        assert re.search(row, shown["text/plain"]), shown["text/plain"]
    assert "<b>" not in outcome.html
    kernel.run("del table\n%reset -f out\n1 / 0")
    assert not re.search("^(table|Out|sys.last.*MiB)", kernel.run("%paddlemem top 30").displays[0]["text/plain"], re.M)


def test_top_shows_the_types_that_grew_since_its_last_call(kernel):
    assert "Growth" not in kernel.run("%paddlemem top --types").html
    kernel.run("class Clip: pass\nclips = [Clip() for _ in range(20_000)]\nblock = np.ones(2**22)")
    text = kernel.run("%paddlemem top 5 --types").displays[0]["text/plain"]
    kernel.run("del clips, block")
    assert re.search(r"^numpy.ndarray .* \+32 MiB", text, re.M), text
    assert re.search(r"^Clip +20,000 .* \+20,000", text, re.M), text


@pytest.mark.parametrize(
    ("cell", "holder"),
    [("results.append(np.ones(2**21))", "results"), ("np.ones(2**21)", "Out"), ("latest = np.ones(2**21)", None)],
)
def test_a_cell_that_leaves_more_behind_each_time_is_a_suspect(kernel, cell, holder):
    kernel.run("%paddlemem start\nresults = []")
    counts = [kernel.run(cell).count for _ in range(4)]
    stop = kernel.run("%paddlemem stop")
    found = kernel.last_report()
    assert [(s["holder"], s["cell"]) for s in found["suspects"]] == ([(holder, f"Cell {counts[-1]}")] if holder else [])
    assert ("leaves 16 MiB more in RAM each time" in stop.html) == bool(holder)


def test_the_result_is_shown_after_the_cell_clears_its_output(kernel):
    assert "Too little ran" in kernel.run("%%paddlemem\nfrom IPython.display import clear_output\nclear_output()").html


def test_the_view_can_be_forced(kernel):
    static, text, none = (kernel.run(f"%%paddlemem --view {view}\npass") for view in ("static", "text", "none"))
    assert (bool(static.html), static.has_widget, "<script" in static.html) == (True, False, False)
    assert (text.displays, "Too little ran" in text.text) == ({}, True)
    assert (none.displays, none.text) == ({}, "")


def test_terminal_ipython_gets_text():
    code = "%load_ext paddlemem\n%%paddlemem\nanswer = 6\nanswer * 7\n\n\n"
    output = succeed(sys.executable, "-m", "IPython", "--simple-prompt", "--no-banner", given=code).stdout
    assert "42" in output
    assert "paddlemem [Inconclusive] Too little ran" in output
    assert "<div" not in output
