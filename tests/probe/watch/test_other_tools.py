"""Beside a debugger or coverage. Before Python 3.12 they and the watchpoint cannot both trace, and they come first."""

import sys

import pytest

from tests.probe.helpers import note_codes
from tests.probe.watch.scripts import marked_lines, store_sites, training
from tests.support import line_of

CAN_SHARE = sys.version_info >= (3, 12)
LOOP = """
        kept = []
        def train(steps):
            for step in steps:
                paced_step()
                kept.append(np.ones(2**16))  # keeps kept
"""


def assert_line_is_named(code):
    site = store_sites()["kept"]
    assert (site.frame.line, site.is_observed) == (marked_lines(code)["kept"], CAN_SHARE)
    assert ("other_tracer" in note_codes()) != CAN_SHARE


@pytest.mark.parametrize("core", ["ctrace", "pytrace", *["sysmon"] * CAN_SHARE])
def test_coverage_sees_every_line(paddle_process, core):
    code = training(f"""{LOOP}
        import coverage, os
        os.environ["COVERAGE_CORE"] = "{core}"
        def afterwards():
            return "covered"
        measuring = coverage.Coverage(data_file=None, include=[__file__])
        measuring.start()
        train(until_observed("kept", most=80))
        afterwards()
        measuring.stop()
        print(*measuring.get_data().lines(__file__))
    """)
    covered = {int(line) for line in paddle_process.profile(code)["stdout"].split()}
    assert {line_of("# keeps", code), line_of('"covered"', code)} <= covered
    assert_line_is_named(code)


def test_a_debugger_stops_at_each_breakpoint_and_its_edits_hold(paddle_process):
    code = training(f"""{LOOP}
        import bdb
        def checked(step):
            value = None
            return value
        class Debugger(bdb.Bdb):
            def user_line(self, frame):
                if frame.f_code is checked.__code__:
                    frame.f_locals["value"] = "edited"
                self.set_continue()
        debugger = Debugger()
        debugger.set_break(__file__, checked.__code__.co_firstlineno + 2)
        steps = (step for step in until_observed("kept", most=80) if not print(checked(step)))
        debugger.runcall(train, steps)
    """)
    assert set(paddle_process.profile(code)["stdout"].split()) == {"edited"}
    assert_line_is_named(code)


def test_pdb_can_be_entered_while_a_holder_is_watched(paddle_process):
    code = training("""
        import io, pdb, sys
        kept, stops = [], []
        def stop_here():
            stops.append("break")
            stops.append("here")
        line = stop_here.__code__.co_firstlineno + 2
        commands = f"break {line}\\ncontinue\\n" + "!stops.append(1)\\ncontinue\\n" * 99
        debugger = pdb.Pdb(stdin=io.StringIO(commands), stdout=io.StringIO(), nosigint=True, readrc=False)
        def train():
            for step in until_observed("kept"):
                paced_step()
                if is_armed():
                    break
                kept.append(np.ones(2**16))  # keeps kept
            debugger.set_trace()
            for step in range(20):
                paced_step()
                stop_here()
            assert stops == ["break", 1, "here"] * 20
            assert sys.version_info >= (3, 12) or not is_armed()
        train()
    """)
    paddle_process.profile(code)
    assert store_sites()["kept"].frame.line == marked_lines(code)["kept"]
