"""Nothing of the user's gets into what is shared."""

import base64
import json
import os
import re
from pathlib import Path

import pytest

import paddlemem
from paddlemem import cli
from paddlemem.analysis.sharing import shareable
from paddlemem.core.run.records import Holder
from paddlemem.render.scripts import packed_plotly
from tests.core.run.samples import RELEASED, copy_of_sample
from tests.support import PADDLEMEM, execute, paced, report, write_script

MARKER = "zq7marker"
# Each use of the marker has its own ending, by which a failure tells the path.
PROGRAM = paced(f"""
import logging, logging.handlers, os, sys, threading, types
class Sample:
    def __init__(self): self.data = np.ones(2**15)
    def __repr__(self): return "{MARKER}_repr"
token = sys.argv[1]
Made, Failed = type("{MARKER}_class", (Sample,), {{}}), type("{MARKER}_Error", (ValueError,), {{}})
by_key = {{token: [], "{MARKER}@example.com": [], 'a"]{MARKER}_quote': []}}
settings = types.SimpleNamespace()
setattr(settings, "{MARKER}_attribute", [])
globals()["{MARKER}_global"] = []
logging.getLogger("{MARKER}_logger").addHandler(logging.handlers.BufferingHandler(10**6))
logging.getLogger("{MARKER}_logger").propagate = False
model.add_sublayer("{MARKER}_layer", paddle.nn.Linear(4, 4))
threading.Thread(target=time.sleep, args=(600,), name="{MARKER}_thread", daemon=True).start()
generated = {{"np": np}}
exec(compile("def make(): return np.ones(2**15)", "<{MARKER}_code>", "exec"), generated)
for step in range(250):
    paced_step()
    for kept in by_key.values(): kept.append(Made())  # {MARKER}_source
    getattr(settings, "{MARKER}_attribute").append(generated["make"]())
    globals()["{MARKER}_global"].append(np.ones(2**15))
    logging.getLogger("{MARKER}_logger").warning("%s", np.ones(2**15))
print("{MARKER}_output", os.environ["SECRET"], flush=True)
if sys.argv[2] == "abort":
    print("free(): invalid pointer {MARKER}_last_words", file=sys.stderr, flush=True)
    os.abort()
raise Failed("{MARKER}_message")
""")
# Keys of a run folder whose text is paddlemem's own, or a name from the code.
NOT_THE_USERS = {
    *("kind", "role", "phase", "step_source", "limit_source", "how", "label", "category", "reason", "cause", "lang"),
    *("family", "place", "obstacle", "versions", "python", "version", "ops", "cards", "uuid", "optimizer", "suite"),
}


def everything_shown(folder, other, capsys, *flags):
    for words in (["--html", "report.html"], ["--json"], [], ["--trace", "trace.json"]):
        assert cli.main(["report", str(folder), *words, *flags]) == 0
    for words in (["--html", "diff.html"], ["--json"], []):
        assert cli.main(["diff", str(other), str(folder), *words, *flags]) == 0
    pages = "".join(Path(name).read_text() for name in ("report.html", "diff.html", "trace.json"))
    images = (base64.b64decode(image).decode() for image in re.findall(r"svg\+xml;base64,([\w+/=]+)\"", pages))
    return "".join([capsys.readouterr().out, pages.replace(packed_plotly(), ""), *images])


def markers_in(text):
    return set(re.findall(rf"{MARKER}\w*", text))


@pytest.mark.parametrize(
    ("ending", "evidence"), [("raise", {"_message", "_Error"}), ("abort", {"_last_words", "_thread"})]
)
def test_a_marker_in_every_place_of_a_real_run_is_in_no_shared_view(capsys, ending, evidence):
    Path(f"{MARKER}_folder").mkdir()
    script, run = write_script(PROGRAM, f"{MARKER}_folder/{MARKER}_script.py"), f"{MARKER}_run"
    variables = {**os.environ, "SECRET": f"{MARKER}_variable"}
    execute(*PADDLEMEM, "run", "-o", run, "--share", script, f"{MARKER}_argument", ending, env=variables)
    shared = everything_shown(run, run, capsys) + Path(run, "report.html").read_text()
    assert markers_in(shared + Path(run, "summary.json").read_text()) == set()
    assert {"by_key[*]", "settings.*"} <= {suspect["holder"] for suspect in report(run)["suspects"]}

    copy_of_sample(Path("private"), Path(run), share=False)
    endings = {
        "",
        "_argument",
        "_attribute",
        "_class",
        "_global",
        "_logger",
        "_layer",
        "_source",
        "_folder",
        "_script",
        *evidence,
    }
    assert markers_in(everything_shown("private", run, capsys)) >= {MARKER + ending for ending in endings}


def planted(value):
    if isinstance(value, dict):
        return {key: each if key in NOT_THE_USERS else planted(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(planted, value))
    return f"{value} {MARKER}" if isinstance(value, str) else value


@pytest.mark.parametrize("name", RELEASED)
def test_a_marker_in_every_text_of_a_released_run_folder_is_in_no_shared_view(capsys, name):
    folder = copy_of_sample(Path(MARKER), RELEASED[name], machine="host")
    for file in folder.glob("*.json*"):
        file.write_text("".join(json.dumps(planted(json.loads(line))) + "\n" for line in file.read_text().splitlines()))
    assert markers_in(everything_shown(folder, folder, capsys))
    assert markers_in(everything_shown(folder, folder, capsys, "--share")) == set()


@pytest.mark.parametrize("name", RELEASED)
def test_sharing_changes_no_figure(capsys, name):
    def figures(value):
        parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        return [value] if isinstance(value, int | float) else [number for part in parts for number in figures(part)]

    cli.main(["report", str(RELEASED[name]), "--json", "--share"])
    shared, whole = json.loads(capsys.readouterr().out), paddlemem.load(RELEASED[name]).to_dict()
    assert (shared["verdict"], figures(shared)) == (whole["verdict"], figures(whole))


@pytest.mark.parametrize(
    ("path", "shown"),
    [
        ('history["grad"][0].<seen>', "history[*][0].<seen>"),
        ('logging.getLogger("a.b").handlers[*].buffer', "logging.getLogger(*).handlers[*].buffer"),
        ("Batch.meter → Meter.batch", "Batch.meter → Meter.batch"),
        ("users.ada@example.com.缓存", "users.*"),
        ("训练器.缓存", "训练器.缓存"),
    ],
)
def test_a_holders_path_keeps_only_names(path, shown):
    assert shareable(Holder(0, path, "", "container", "list", "", None, False, ())).path == shown
