"""In a notebook's cells, and beside its debugger."""

import itertools
import sys

import pytest

from tests.kernel import Kernel
from tests.probe.watch.scripts import install
from tests.support import paced

SET_UP = """\
from watching import hooks
def put(into):
    into.append(np.ones(2**17))
"""
_numbers = itertools.count(1)


@pytest.fixture
def kernel(tmp_path):
    with Kernel(tmp_path) as kernel:
        assert kernel.run(f"%load_ext paddlemem\nimport sys\nsys.path.append({str(install())!r})").status == "ok"
        assert kernel.run(paced("")).status == kernel.run(SET_UP).status == "ok"
        yield kernel


def kept_at(kernel):
    top = kernel.last_report()["suspects"][0]
    return top["kept_at"]["file"], top["kept_at"]["line"], top["kept_at_observed"]


def ask_debugger(kernel, command, **arguments):
    request = {"type": "request", "seq": next(_numbers), "command": command, "arguments": arguments}
    kernel.client.control_channel.send(kernel.client.session.msg("debug_request", request))
    reply = kernel.client.get_control_msg(timeout=90)["content"]
    assert reply["success"], reply
    return reply.get("body")


@pytest.fixture
def debugger(kernel):
    ask_debugger(kernel, "initialize", clientID="test", adapterID="python", pathFormat="path", linesStartAt1=True)
    ask_debugger(kernel, "attach")
    yield
    ask_debugger(kernel, "disconnect", restart=False, terminateDebuggee=False)


def test_the_line_is_found_in_its_cell_and_no_hook_outlives_the_cell(kernel):
    outcome = kernel.run("%%paddlemem\nkept = []\nfor step in range(100):\n    paced_step()\n    put(kept)")
    assert kept_at(kernel) == (f"Cell {outcome.count - 1}", 3, True)

    kernel.run("%paddlemem start")
    loop = "other = []\nfor step in range(600):\n    paced_step()\n    put(other)\n    if hooks(): raise KeyError"
    assert "KeyError" in kernel.run(loop).traceback
    assert kernel.value("len(hooks())") == 0


@pytest.mark.usefixtures("debugger")
def test_the_debugger_still_stops_at_a_breakpoint(kernel):
    cell = "def last():\n    return 1"
    source = {"path": ask_debugger(kernel, "dumpCell", code=cell)["sourcePath"]}
    ask_debugger(kernel, "setBreakpoints", source=source, breakpoints=[{"line": 2}])
    ask_debugger(kernel, "configurationDone")
    count = kernel.run(cell).count + 1

    loop = "kept = []\nfor step in range(100):\n    paced_step()\n    kept.append(np.ones(2**17))"
    kernel.client.execute(f"%%paddlemem\n{loop}\nlast()")
    while (event := kernel.client.get_iopub_msg(timeout=60)["content"]).get("event") != "stopped":
        assert event.get("event") != "debugpyAttach", "A process of paddlemem's own waits for the debugger."
    assert event["body"]["reason"] == "breakpoint"
    ask_debugger(kernel, "continue", threadId=event["body"]["threadId"])
    assert kept_at(kernel) == (f"Cell {count}", 5, sys.version_info >= (3, 12))
