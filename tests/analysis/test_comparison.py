import dataclasses

import pytest

from paddlemem.analysis.analyse import analyse
from paddlemem.analysis.comparison import compare
from paddlemem.analysis.sharing import shareable
from paddlemem.core.i18n import Translator
from paddlemem.core.run import records
from paddlemem.render.check import Conditions, check
from paddlemem.render.comparison import as_cell_output, as_page, as_text, comparison_as_json
from tests.analysis.leaks.test_holders import add_holder, times
from tests.analysis.made_up import BASE, made_up_run, made_up_window
from tests.support import MIB


def leaking(*holders, size=None, **settings):
    """Each holder is a path, and the number and text of the line that keeps it."""
    run = made_up_run(size or times(len(holders)), **settings)
    for number, (path, line, source) in enumerate(holders, 1):
        log = add_holder(run, path, size or times(1)).processes[0]
        store_site = records.StoreSite(records.Frame("train", f"v{line}.py", line, source, True), (line,))
        log.holders[number] = dataclasses.replace(log.holders[number], store_sites=(store_site,))
    return run


def traced(line, source):
    run = made_up_run(times(1))
    run.windows.append(made_up_window(40, 100, {line: MIB}, source=source))
    return run


def killed(run, name="SIGSEGV", how="signal"):
    return dataclasses.replace(run, ending=records.Ending(run.duration_s, how, name))


def bounded(run, items):
    holders = run.processes[0].holders
    holders[1] = dataclasses.replace(holders[1], bound=items)
    return run


def compared(before, after):
    return compare(analyse(before), analyse(after), ("a", "b"))


A, B = ("losses", 10, "losses.append(x)"), ("cache", 20, "cache[i] = y")
LATE = leaking(A, size=lambda step: max(step - 100, 0) * MIB)
CASES = {
    "fixed": (leaking(A), leaking(), "fixed", ["gone"]),
    "one of two fixed": (leaking(A, B), leaking(B), "leak", ["stayed", "gone"]),
    "moved and edited": (leaking(A), leaking(("losses", 77, "losses += [x]")), "leak", ["stayed"]),
    "holder renamed": (
        leaking(("a.all", 5, "self.all.add(x)")),
        leaking(("b.all", 9, "self.all.add( x )")),
        "leak",
        ["stayed"],
    ),
    "another on its line number": (leaking(A), leaking(("cache", 10, "cache[i] = y")), "leak", ["gone", "new"]),
    "bare line moved": (traced(3, "malloc(n)"), traced(30, "malloc(n)"), "leak", ["stayed"]),
    "broken": (leaking(), leaking(A), "leak", ["new"]),
    "never leaked": (leaking(), leaking(), "stable", []),
    "no verdict": (leaking(A), leaking(steps=10), "unproven", ["unproven"]),
    "still running": (leaking(A), leaking(is_over=False), "unproven", ["unproven"]),
    "crashed": (leaking(A), killed(leaking()), "unproven", ["unproven"]),
    "killed with room": (leaking(A), killed(leaking(), "SIGKILL"), "unproven", ["unproven"]),
    "stopped by hand": (leaking(A), killed(leaking(), "", "interrupt"), "fixed", ["gone"]),
    "a bound that fits": (leaking(A), bounded(leaking(A), 300), "fixed", ["gone"]),
    "a bound that does not": (leaking(A), bounded(leaking(A), 10**6), "unproven", ["stayed"]),
    "too short for any growth to show": (leaking(A, size=times(0.025)), leaking(steps=130), "unproven", ["gone"]),
    "ended before the leak began": (LATE, leaking(steps=90), "unproven", ["unproven"]),
    "ran past where it began": (LATE, leaking(steps=150), "fixed", ["gone"]),
    "grows with no name": (leaking(A), made_up_run(times(1)), "leak", ["unproven"]),
    "grows with a line but no holder": (leaking(A), traced(3, "make()"), "leak", ["unproven", "new"]),
}


@pytest.mark.parametrize(("before", "after", "outcome", "changes"), CASES.values(), ids=CASES)
def test_a_suspect_is_gone_only_if_the_later_run_would_have_shown_it(before, after, outcome, changes):
    comparison = compared(before, after)
    found = comparison_as_json(comparison, Translator("en"))
    assert (found["outcome"], [suspect["change"] for suspect in found["suspects"]]) == (outcome, changes)
    assert "修改后" in as_cell_output(comparison, Translator("zh")).text


def test_a_leak_in_evaluation_is_not_fixed_by_leaving_evaluation_out():
    before = analyse(leaking(A))
    before = dataclasses.replace(before, suspects=(dataclasses.replace(before.suspects[0], phase="evaluation"),))
    assert compare(before, analyse(leaking()), ("a", "b")).caveats == ("no_phase",)


def test_a_shared_comparison_has_the_same_fates_and_no_source():
    runs = CASES["holder renamed"][:2]
    shared = shareable(compared(*runs))
    assert [change.change for change in shared.suspects] == ["stayed"]
    assert "self.all.add" in as_page(compared(*runs), Translator("en"))
    assert "self.all.add" not in as_page(shared, Translator("en"))


def test_runs_of_unlike_speed_are_overlaid_by_step():
    slow = leaking(A)
    slow.samples = [dataclasses.replace(sample, at_s=3 * sample.at_s) for sample in slow.samples]
    log = slow.processes[0]
    log.readings = [dataclasses.replace(reading, at_s=3 * reading.at_s) for reading in log.readings]
    comparison = compared(slow, leaking(A))
    before, after = comparison.overlay.panels[0].lines
    assert before.times_s == pytest.approx(range(1, 201))
    assert after.times_s == pytest.approx(range(1, 201))
    assert before.values_bytes == after.values_bytes


def test_names_stay_text():
    comparison = compare(analyse(leaking(("<img src=x>", 1, "\x1b[2J</script>"))), analyse(leaking()), ("<b>", "b"))
    page = as_page(comparison, Translator("en"))
    assert "&lt;img src=x&gt;" in page
    assert "<img src=x>" not in page
    assert "paddlemem: &lt;b&gt;" in page
    assert "\x1b" not in as_text(comparison, Translator("en"))


NO_LEAK = Conditions(True, None, None)


@pytest.mark.parametrize(
    ("run", "conditions", "holds", "words"),
    [
        (leaking(), NO_LEAK, True, "No leak in 200 steps"),
        (leaking(A), NO_LEAK, False, "losses  v10.py:10  losses.append(x)"),
        (leaking(steps=10), NO_LEAK, False, "There is no verdict"),
        (leaking(is_over=False), NO_LEAK, False, "has not ended"),
        (killed(leaking()), Conditions(False, 2 * BASE, None), False, "did not end well"),
        (killed(leaking(), "SIGTERM"), NO_LEAK, False, "did not end well"),
        (
            dataclasses.replace(leaking(), notes=[records.Note(3, "watcher_died")]),
            Conditions(False, 2 * BASE, None),
            False,
            "No peak of RAM",
        ),
        (leaking(A), Conditions(False, BASE + 200 * MIB, None), True, "within the budget"),
        (leaking(A), Conditions(False, BASE + 199 * MIB, None), False, "1 MiB over"),
        (leaking(device=lambda _: 9 * MIB), Conditions(True, None, 8 * MIB), False, "1 MiB over"),
        (leaking(device=lambda _: 9 * MIB), Conditions(True, None, 9 * MIB), True, "within the budget"),
        (leaking(), Conditions(False, None, 8 * MIB), False, "No peak of device memory"),
    ],
)
def test_a_check_passes_only_on_evidence(run, conditions, holds, words):
    found, text = check(analyse(run), conditions, Translator("en"))
    assert (found, words in text) == (holds, True), text
