"""What each verdict program must give, recorded or live.

The names, the holders and the `# leak N:` marks are model-labelled. Each repaired twin was checked to stop growing.
"""

import dataclasses
import re
from collections import defaultdict

import pytest

import paddlemem
from paddlemem import cli
from paddlemem.analysis.analyse import analyse
from paddlemem.core.run.folder import RunFolder
from paddlemem.core.run.reader import read_run
from tests.analysis.leaks.recordings import code_of
from tests.support import report

# The holder of each leak, largest first, and its kind.
HOLDERS = {
    "leak_asyncio_tasks": {"server.in_flight": "container"},
    "leak_beside_onednn": {"thumbnails": "container"},
    "leak_beside_ring_buffer": {"summaries": "container"},
    "leak_cached_method": {"Clip.statistics": "cache"},
    "leak_closure_image_cache": {"augment.<rotated>": "container"},
    "leak_concat_then_pause": {"results.table": "value"},
    "leak_cycle_gc_disabled": {"Batch.meter → Meter.batch": "cycle"},
    "leak_dataloader_break": {"Thread(_thread_loop)": "loader"},
    "leak_dataloader_worker": {"dataset.transform.partners": "container"},
    "leak_eval_figures": {"pyplot": "figure"},
    "leak_eval_phase_metric": {"metric.scores": "container"},
    "leak_eval_without_no_grad": {"all_probs": "graph"},
    "leak_few_epoch_sawtooth": {"teacher_logits": "container"},
    "leak_fit_metric_concat": {"model._metrics[*].logits": "value"},
    "leak_forward_hook": {"monitor.outputs": "container"},
    "leak_hook_closure": {"callback(damp_frequent.<locals>.scale_rare)": "hook"},
    "leak_kept_exceptions": {"Frontend.rejected": "exception"},
    "leak_local_of_main": {"hard_examples[*]": "container"},
    "leak_log_handler_buffer": {"recent.buffer": "container"},
    "leak_log_records": {"log.handlers[*].buffer": "container"},
    "leak_loss_accumulated": {"total_recon": "graph"},
    "leak_mmap_beside_zeros": {"buffers": "extension"},
    "leak_native_beside_zeros": {"libc": "allocator"},
    "leak_native_malloc": {"libc": "allocator"},
    "leak_numpy_view": {"previews": "view"},
    "leak_one_worker": {"dataset.rejected": "container"},
    "leak_recurrent_state": {"model.encoder.state": "graph"},
    "leak_slow_and_late": {"pseudo_labels": "container"},
    "leak_slow_under_sawtooth": {"embeddings": "container"},
    "leak_small_beside_cleared": {"worst_cases": "container"},
    "leak_static_graph_ops": {"main": "program"},
    "leak_thread_bytesio": {"writer.stream": "value"},
    "leak_threads": {"Thread(watch_weights)": "thread"},
    "leak_tiny_objects": {"audit_log": "small"},
    "leak_to_static_retrace": {"model.forward": "retrace"},
    "leak_two_at_once": {"noise_pattern": "cache", 'history["grad"]': "container"},
    "leak_two_graphs": {"probe_scores": "graph", "drift_total": "graph"},
}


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
            dataclasses.replace(log, readings=until_now(log.readings), snapshots=until_now(log.snapshots))
            for log in run.processes
        ]
        yield analyse(
            dataclasses.replace(run, processes=processes, samples=until_now(run.samples), ending=None)
        ).verdict


def assert_leak(name, folder):
    code, found = code_of(name), report(folder)

    assert found["verdict"] == "leak", found["summary"]
    assert found["notes"] == []
    rows = [*found["suspects"], *found["bounded"]]
    parts = [*(row["grown_bytes"] for row in rows), found["overhead_bytes"], found["unexplained_bytes"]]
    assert sum(parts) == pytest.approx(found["growth"]["grown_bytes"], abs=16)
    top, rest = found["suspects"][: len(HOLDERS[name])], found["suspects"][len(HOLDERS[name]) :]
    assert {s["holder"]: s["kind"] for s in top} == HOLDERS[name]
    assert all(10 * s["grown_bytes"] <= sum(each["grown_bytes"] for each in top) for s in rest)
    assert all({s["kept_at"]["line"] for s in top} & leak for leak in marked_lines(code, "keeps"))
    assert {s["allocated_at"]["line"] for s in top if s["allocated_at"]} <= set().union(*marked_lines(code))
    assert {s["process"] for s in found["suspects"]} <= {"worker" if "num_workers" in code else "main"}
    assert cli.main(["check", str(folder), "--no-leak"]) == 1


def assert_fixed(name, before, after):
    change = paddlemem.diff(before, after).to_dict()
    assert change["outcome"] == "fixed", change["summary"]
    assert {s["before"]["holder"] for s in change["suspects"] if s["change"] == "gone"} >= set(HOLDERS[name])


def assert_healthy(folder):
    found = report(folder)

    assert (found["verdict"], found["suspects"], found["notes"]) == ("stable", [], []), found["summary"]
    assert cli.main(["check", str(folder), "--no-leak"]) == 0
    assert "leak" not in live_verdicts(read_run(RunFolder.open(folder)))
