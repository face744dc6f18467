"""Uses everything in the docs/reference.md of 0.1.0, by public names only. So it passes on 0.1.0 too.

Add to it when a release adds to the reference, and take nothing out. The JupyterLab extension's two commands are
used in tests/labextension/.
"""

import json
import os
import sys
from pathlib import Path

import pytest

import paddlemem
from tests.core.run.samples import RELEASED, copy_of_sample
from tests.kernel import Kernel
from tests.support import PADDLEMEM, execute, paced, run_python, started, succeed, wait_until, write_script

_SHARED = "--name 名字 --limit 16GiB --view text --lang zh --no-holders --no-ops --no-tail --guard --join --share"
# Two sets, since the flags for tracing are refused beside the one that turns it off.
FLAGS, TRACING_FLAGS = f"{_SHARED} --no-lines".split(), f"{_SHARED} --native --keep-captures".split()
KEYWORDS = {"name": "名字", "limit": "16GB", "view": "text", "lang": "zh", "holders": False, "ops": False}
KEYWORDS |= {"tail": False, "guard": True, "join": True, "share": True}
SOURCE_LINE = "kept.append(np.ones(2**17))"
LOG = "".join(f"iter: {n}, loss: 1, mem: {100 * n} MB\n" for n in range(1, 41)) + "Killed\n"

GROWTH = "memory phase grown_bytes bytes_per_step bytes_per_s"
SUSPECT = f"""{GROWTH} process allocated_at.file allocated_at.line stack.file stack.line stack.function stack.source
    holder kind items local_of kept_at.file kept_at.line kept_at_observed kept_at_in_library ranks cell bound"""
OP = "name place phase layer line allocated_bytes freed_bytes kept_bytes level_bytes at_peak_bytes"
ENDING = "cause certain facts request summary next evidence native_stack"
SIZES = "before_bytes after_bytes"
# The keys under each key. A list stands for its items.
REPORT = {
    "": """format name duration_s steps verdict summary notes overhead_bytes unexplained_bytes peak_bytes limit_bytes
        limit_source types""",
    "growth": GROWTH,
    "forecast": "earliest_s latest_s earliest_step latest_step",
    "suspects": SUSPECT,
    "bounded": f"{GROWTH} holder kind items bound kept_at.line",
    "ranks": "rank machine verdict steps grown_bytes peak_bytes differs",
    "census": "sampled cut_short",
    "devices": """place card.index card.name card.uuid card.certain total_bytes room_bytes peak_allocated_bytes
        used_bytes reserved_bytes context_bytes others_bytes tenants.pid tenants.name tenants.used_bytes""",
    "ops": OP,
    "step_peaks": "place step evaluation finished method allocated_bytes op layers.layer layers.part layers.bytes",
    "step_peaks.parts": "parameters gradients optimizer activations other unused",
    "advice": "kind place estimate batch largest_batch layers saved_bytes kept_bytes line",
    "phases.backward": "count duration_s",
    "cost": "own_s traced_s",
    "ending": f"{ENDING} rank threads.name threads.failed threads.stack leftovers.pids leftovers.shm_files",
    "versions": "python paddle paddlemem memray system",
}
DIAGNOSIS = {
    "": f"{ENDING} evidence.line evidence.text log",
    "facts": "last_step phase op device requested_bytes available_bytes signal exception file line",
    "growth": "name first_bytes last_bytes",
}
DIFF = {
    "": "format summary outcome",
    "before": "name verdict steps growth peak_bytes ending",
    "after": "name verdict steps growth peak_bytes ending",
    "suspects": "change before after",
    "peaks": f"place {SIZES}",
    "step_peaks": f"place {SIZES}",
    "step_peaks.parts": f"part {SIZES}",
    "step_peaks.layers": f"layer {SIZES}",
    "step_peaks.ops": f"name phase layer {SIZES}",
}
COLUMNS = {
    "suspects": "holder kind kept_at allocated_at memory process phase items grown_bytes bytes_per_step bytes_per_s",
    "ops": OP,
    "timeline": "time_s step place series bytes pid rank machine",
}


def keys_in(value, above=""):
    if isinstance(value, list):
        return {key for item in value for key in keys_in(item, above)}
    pairs = value.items() if isinstance(value, dict) else ()
    return {found for key, inner in pairs for found in (above + key, *keys_in(inner, f"{above}{key}."))}


def missing(promised, found):
    return {f"{above}.{key}".lstrip(".") for above, keys in promised.items() for key in keys.split()} - keys_in(found)


def command(*words, **settings):
    return succeed(*PADDLEMEM, *words, **settings).stdout


def is_chinese(text):
    return any("\u4e00" <= letter <= "\u9fff" for letter in text.replace("名字", ""))


def sample_with(folder, name, record, **manifest):
    (journal,) = copy_of_sample(Path(folder), RELEASED[name], **manifest).glob("probe-*.jsonl")
    journal.write_text(journal.read_text() + json.dumps({"at_s": 1, **record}) + "\n")


def assert_options_were_taken(job):
    (folder,) = Path(job).iterdir()
    run = paddlemem.load(folder)
    found = run.to_dict()
    assert (found["name"], found["limit_bytes"], found["limit_source"]) == ("名字", 16 * 2**30, "option")
    assert (found["census"], found["ops"], is_chinese(found["summary"])) == (None, None, True)
    return run


def test_the_keys_of_a_report():
    for rank, name in enumerate(["finished", "gpu"]):
        sample_with(f"job/{name}", name, {"kind": "RankFound", "rank": rank, "world_size": 2}, machine=name)
    sample_with("left", "killed", {"kind": "Leftovers", "orphans": [], "shm_files": ["paddle_1_1"], "shm_bytes": 1})
    reports = [paddlemem.load(folder).to_dict() for folder in (*RELEASED.values(), "job", "left")]
    assert missing(REPORT, reports) == set()
    assert json.loads(command("report", "job", "--json")) == reports[-2]


def test_the_keys_of_a_diagnosis():
    logs = [LOG, *Path(__file__).with_name("crashlog").glob("logs/*.log")]
    assert missing(DIAGNOSIS, [paddlemem.diagnose(log).to_dict() for log in logs]) == set()
    (journal,) = RELEASED["finished"].glob("probe-*.jsonl")
    failure = {"pid": int(journal.name.split("-")[1]), "exception": "ValueError", "message": "", "frames": []}
    failure |= {"in_loader": False, "samples": [7], "transform": None}
    sample_with("bad-data", "finished", {"kind": "Failure", **failure})
    Path("bad-data/owner.jsonl").write_text('{"kind":"Ending","at_s":2,"how":"exit","detail":"1"}\n')
    assert paddlemem.load("bad-data").to_dict()["ending"]["facts"]["samples"] == [7]


def test_the_keys_of_a_diff():
    pairs = [("finished", "gpu"), ("advice", "device")]
    assert missing(DIFF, [paddlemem.diff(RELEASED[old], RELEASED[new]).to_dict() for old, new in pairs]) == set()


def test_the_dataframes():
    run = paddlemem.load(RELEASED["gpu"])
    for table, columns in COLUMNS.items():
        assert set(columns.split()) <= set(run.to_dataframe(table).columns)
    assert run.to_dataframe("suspects").kept_at[0] == "train.py:18"
    series = {"main", "heap", "allocated", "highest", "reserved", "run", "others"}
    assert series <= set(run.to_dataframe("timeline").series)


def test_a_profile():
    run = paddlemem.load(RELEASED["finished"], lang="zh")
    assert isinstance(run, paddlemem.Profile)
    assert (run.verdict, run.steps, run.suspects[0]["holder"]) == ("leak", 80, "kept")
    assert run.path.samefile(RELEASED["finished"])
    assert is_chinese(str(run))
    assert str(run).strip() == command("report", run.path, "--lang", "zh").strip()
    for share in (False, True):
        run.save_html("report.html", share=share)
        assert (SOURCE_LINE in Path("report.html").read_text()) != share

    on_gpu = paddlemem.load(RELEASED["gpu"])
    on_gpu.check(no_leak=False, max_peak="16G", max_device_peak="16G")
    for condition in ({"no_leak": True}, {"max_peak": "2M"}, {"max_device_peak": "2M"}):
        with pytest.raises(AssertionError):
            on_gpu.check(**condition)
    with pytest.raises(paddlemem.PaddlememError):
        paddlemem.load("absent")


def test_a_diagnosis_and_a_diff():
    Path("logs").mkdir()
    Path("logs/workerlog.0").write_text(LOG)
    for log in (LOG, Path("logs/workerlog.0"), Path("logs")):
        found = paddlemem.diagnose(log, lang="zh")
        assert (found.cause, found.certain, found.facts["last_step"]) == ("host-oom", False, 40)
        assert is_chinese(str(found))

    change = paddlemem.diff(paddlemem.load(RELEASED["finished"]), RELEASED["killed"], lang="zh")
    assert (change.outcome, is_chinese(str(change))) == ("leak", True)
    for share in (False, True):
        change.save_html("diff.html", share=share)
        assert ("kept.append" in Path("diff.html").read_text()) != share


@pytest.mark.parametrize("more", [{"lines": False}, {"native": True, "keep_captures": True}], ids=["plain", "tracing"])
def test_a_block_takes_every_keyword(more):
    code = f"import paddlemem\nwith paddlemem.profile(output='job', **{KEYWORDS | more}) as run: pass\nprint(run.path)"
    printed = run_python(code).stdout
    assert str(assert_options_were_taken("job").path) in printed


def test_the_guard_raises_a_memory_error():
    code = paced("""
        import paddlemem
        kept = []
        try:
            with paddlemem.profile("run", limit="100M", guard=True, view="none"):
                for _ in range(3000): paced_step(); kept.append(np.ones(2**14))
        except paddlemem.MemoryLimitError as error:
            print(isinstance(error, MemoryError))
    """)
    assert run_python(code).stdout == "True\n"


@pytest.mark.parametrize(
    "words",
    [[*FLAGS, "job.py"], [*TRACING_FLAGS, "-m", "job"], [*FLAGS, "--", sys.executable, "job.py"]],
    ids=["script", "module", "command"],
)
def test_run_takes_every_flag(words):
    write_script("import sys; print(*sys.argv[1:]); sys.exit(3)", "job.py")
    done = execute(*PADDLEMEM, "run", "--output", "job", *words, "--its", "own")
    assert (done.returncode, done.stdout, is_chinese(done.stderr)) == (3, "--its own\n", True)
    assert command("clean", assert_options_were_taken("job").path)


def test_the_demo_takes_every_flag():
    command("demo", "-o", "job", *FLAGS)
    assert assert_options_were_taken("job").steps == 480


def test_watch():
    flags = ["-o", "run", "--name", "名字", "--limit", "16G", "--view", "text", "--lang", "zh", "--share"]
    with (
        started(sys.executable, "-c", "input()", stdin=-1) as process,
        started(*PADDLEMEM, "watch", process.pid, *flags) as watch,
    ):
        wait_until(Path("run/summary.json").exists)
        process.communicate("\n")
        assert is_chinese(watch.communicate()[1])
        assert watch.returncode == 0
    found = paddlemem.load("run").to_dict()
    assert (found["name"], found["limit_bytes"]) == ("名字", 16 * 2**30)


def test_report_and_diff():
    runs = RELEASED["finished"], RELEASED["killed"]
    for words in (["report", runs[0]], ["diff", *runs]):
        command(*words, "--html", f"{words[0]}.html", "--lang", "zh", "--share")
        page = Path(f"{words[0]}.html").read_text()
        assert ("泄漏" in page, "kept.append" in page) == (True, False)
    assert json.loads(command("diff", *runs, "--json")) == paddlemem.diff(*runs).to_dict()


def test_check_and_bad_input_have_their_exit_codes():
    assert is_chinese(command("check", RELEASED["gpu"], "--max-peak", "1G", "--max-device-peak", "2G", "--lang", "zh"))
    assert execute(*PADDLEMEM, "check", RELEASED["gpu"], "--no-leak").returncode == 1
    done = execute(*PADDLEMEM, "report", "absent")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)


def test_list_diagnose_and_doctor():
    copy_of_sample(Path("runs/first"))
    (listed,) = json.loads(command("list", "runs", "--json"))
    assert missing({"": "path name started_unix_s duration_s verdict running size_bytes"}, listed) == set()
    assert is_chinese(command("list", "--lang", "zh"))

    assert json.loads(command("diagnose", "-", "--json", given=LOG)) == paddlemem.diagnose(LOG).to_dict()
    assert is_chinese(command("diagnose", write_script(LOG, "train.log"), "--lang", "zh"))
    assert is_chinese(command("doctor", "--lang", "zh"))


@pytest.mark.parametrize(
    ("flags", "variables", "expected"),
    [
        (["--lang", "en"], {"PADDLEMEM_LANG": "zh"}, False),
        ([], {"PADDLEMEM_LANG": "zh"}, True),
        ([], {"PADDLEMEM_LANG": "en", "HOME": "aistudio"}, False),
        ([], {"HOME": "aistudio"}, True),
        ([], {"LANG": "zh_CN.UTF-8"}, True),
    ],
)
def test_what_chooses_the_language(flags, variables, expected):
    others = {name: value for name, value in os.environ.items() if "LANG" not in name and "LC_" not in name}
    variables = {"PYTHONUTF8": "1", **variables, "HOME": os.path.abspath(variables.get("HOME", "ada"))}
    assert is_chinese(command("diagnose", *flags, given=LOG, env=others | variables)) == expected


def test_the_magics(tmp_path):
    def shown(code):
        outcome = kernel.run(code)
        assert outcome.status == "ok", outcome.traceback or outcome.text
        return outcome.text + (outcome.value or "") + outcome.html

    write_script(LOG, "train.log")
    with Kernel(tmp_path) as kernel:
        shown("%load_ext paddlemem\nimport paddlemem")
        assert is_chinese(shown(f"%%paddlemem -o cell {' '.join(FLAGS)}\n%%time\nlarge = bytearray(2**26)"))
        assert_options_were_taken("cell")
        shown(f"%paddlemem start -o across {' '.join(TRACING_FLAGS)}")
        assert kernel.value("run = %paddlemem stop\nisinstance(run, paddlemem.Profile)")
        assert_options_were_taken("across")

        for view in ("auto", "widget", "static", "text", "none"):
            assert bool(shown(f"%%paddlemem --view {view} --name {view}\npass")) == (view != "none")
        assert "large" in shown("%paddlemem top")
        assert shown("%paddlemem free")
        for code in (
            "%paddlemem top 1 --lang zh",
            f"%paddlemem diff '{RELEASED['finished']}' '{RELEASED['killed']}' --lang zh",
            f"%%paddlemem diagnose --lang zh\n{LOG}",
            "%paddlemem doctor --lang zh",
            f"paddlemem.load({str(RELEASED['finished'])!r}, lang='zh')",
        ):
            assert is_chinese(shown(code)), code
        assert kernel.value("found = %paddlemem diagnose train.log\nfound.cause") == "host-oom"

        kernel.restart()
        shown("%load_ext paddlemem")
        assert kernel.value("run = %paddlemem last\nrun.to_dict()['name']") == "none"
