"""Whole training programs: leaks, their repaired twins, and healthy runs that look like leaks.

The names, the holders and the `# leak N:` marks are model-labelled. Each repaired twin was checked to stop growing.
"""

import dataclasses
import re
from collections import defaultdict
from pathlib import Path

import pytest

import paddlemem
from paddlemem import cli
from paddlemem.analysis.analyse import analyse
from paddlemem.run.folder import RunFolder
from paddlemem.run.reader import read_run
from tests.support import profile_script

PROGRAMS = Path(__file__).with_name("programs")
# The holder of each leak, largest first, and its kind.
HOLDERS = {
    "leak_beside_ring_buffer": {"summaries": "container"},
    "leak_closure_image_cache": {"augment.<rotated>": "container"},
    "leak_cycle_gc_disabled": {"Batch.meter → Meter.batch": "cycle"},
    "leak_dataloader_break": {"Thread(_thread_loop)": "loader"},
    "leak_dataloader_worker": {"dataset.transform.partners": "container"},
    "leak_eval_phase_metric": {"metric.scores": "container"},
    "leak_eval_without_no_grad": {"all_probs": "graph"},
    "leak_fit_metric_concat": {"model._metrics[*].logits": "value"},
    "leak_forward_hook": {"monitor.outputs": "container"},
    "leak_kept_exceptions": {"Frontend.rejected": "exception"},
    "leak_local_of_main": {"hard_examples[*]": "container"},
    "leak_log_records": {"log.handlers[*].buffer": "container"},
    "leak_loss_accumulated": {"total_recon": "graph"},
    "leak_native_malloc": {"libc": "allocator"},
    "leak_numpy_view": {"previews": "view"},
    "leak_recurrent_state": {"model.encoder.state": "graph"},
    "leak_slow_and_late": {"pseudo_labels": "container"},
    "leak_slow_under_sawtooth": {"embeddings": "container"},
    "leak_static_graph_ops": {"main": "program"},
    "leak_threads": {"Thread(watch_weights)": "thread"},
    "leak_tiny_objects": {"audit_log": "small"},
    "leak_to_static_retrace": {"model.forward": "retrace"},
    "leak_two_at_once": {"noise_pattern": "cache", 'history["grad"]': "container"},
}


def names(pattern):
    return sorted(path.stem for path in PROGRAMS.glob(pattern))


def marked_lines(code, doing=""):
    leaks = defaultdict(set)
    for number, line in enumerate(code.splitlines(), 1):
        if mark := re.search(rf"# leak (\d):.*{doing}", line):
            leaks[mark[1]].add(number)
    return list(leaks.values())


def live_verdicts(run):
    """What the live view could have shown, ten times a second."""
    for tenth in range(int(run.duration_s * 10)):

        def until_now(records, now_s=tenth / 10):
            return [record for record in records if record.at_s <= now_s]

        processes = [
            dataclasses.replace(log, readings=until_now(log.readings), censuses=until_now(log.censuses))
            for log in run.processes
        ]
        yield analyse(
            dataclasses.replace(run, processes=processes, samples=until_now(run.samples), ending=None)
        ).verdict


@pytest.mark.parametrize("name", names("leak_*.py"))
@pytest.mark.thorough(unless="loss_accumulated|dataloader_worker|two_at_once")
def test_a_leak_is_found_with_its_holder_and_lines_and_its_fix_is_proved(name):
    code = (PROGRAMS / f"{name}.py").read_text()
    found = profile_script(code)

    assert found["verdict"] == "leak", found["summary"]
    assert found["notes"] == []
    rows = [*found["suspects"], *found["bounded"]]
    parts = [*(row["grown_bytes"] for row in rows), found["overhead_bytes"], found["unexplained_bytes"]]
    assert sum(parts) == pytest.approx(found["growth"]["grown_bytes"], abs=16)
    top = found["suspects"][: len(HOLDERS[name])]
    assert {s["holder"]: s["kind"] for s in top} == HOLDERS[name]
    assert all({s["kept_at"]["line"] for s in top} & leak for leak in marked_lines(code, "keeps"))
    assert {s["allocated_at"]["line"] for s in top if s["allocated_at"]} <= set().union(*marked_lines(code))
    assert {s["process"] for s in found["suspects"]} <= {"worker" if "num_workers" in code else "main"}
    assert cli.main(["check", "run", "--no-leak"]) == 1

    if (twin := name.replace("leak_", "fixed_")) in names("fixed_*.py"):
        Path("run").rename("before")
        assert_healthy(twin)
        change = paddlemem.diff("before", "run").to_dict()
        assert change["outcome"] == "fixed", change["summary"]
        assert {s["before"]["holder"] for s in change["suspects"] if s["change"] == "gone"} >= set(HOLDERS[name])


@pytest.mark.parametrize("name", names("healthy_*.py"))
@pytest.mark.thorough(unless="bounded_deque|workers_restarted")
def test_a_healthy_run_is_stable_and_never_shown_as_a_leak(name):
    assert_healthy(name)


def assert_healthy(name):
    found = profile_script((PROGRAMS / f"{name}.py").read_text())

    assert cli.main(["check", "run", "--no-leak"]) == 0
    assert (found["verdict"], found["suspects"], found["notes"]) == ("stable", [], []), found["summary"]
    assert "leak" not in live_verdicts(read_run(RunFolder.open("run")))
