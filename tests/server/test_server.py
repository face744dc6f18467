"""The server extension's routes, on a real server under a URL prefix."""

import json
import os
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from paddlemem.analysis.analyse import analyse
from paddlemem.core.run.codec import to_json
from paddlemem.core.run.folder import RunFolder
from paddlemem.core.run.owner import this_process
from paddlemem.core.run.reader import read_run
from paddlemem.render.panel import summarise
from tests.core.run.samples import copy_of_sample
from tests.jupyter_server import running_server
from tests.support import wait_until

SECRET = "outside-the-root"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    home = tmp_path_factory.mktemp("server")
    root, outside = home / "root", copy_of_sample(home / "outside", name=SECRET)
    copy_of_sample(root / "项目 一/paddlemem-runs/记录", name="训练")
    copy_of_sample(root / ".hidden", name=SECRET)
    (root / "linked").symlink_to(outside)
    (root / "up").symlink_to(home)
    for name in ("run.json", "owner.jsonl", "summary.json"):
        link = copy_of_sample(root / f"linked-{name}") / name
        link.unlink(missing_ok=True)
        link.symlink_to(outside / "run.json")
    os.mkfifo(copy_of_sample(root / "piped") / "probe-1-1.jsonl")
    flags = ["--ServerApp.base_url=/zone/user/7/", "--ServerApp.jpserver_extensions=paddlemem=True"]
    with running_server(root, sys.executable, "jupyter_server", *flags) as server:
        yield server


def summary_of(server, path, **query):
    return wait_until(lambda: server.runs(**query).get(path, {}).get("summary"))


def test_a_run_is_listed_and_reported_in_either_language_under_the_base_url_only(server):
    path = "项目 一/paddlemem-runs/记录"
    assert summary_of(server, path)["badge"] == "Leak"
    assert summary_of(server, path, lang="zh")["badge"] == "泄漏"
    status, headers, page = server.get("paddlemem/report", path=path, lang="zh")
    assert (status, "内存泄漏" in page) == (200, True)
    assert "sandbox allow-scripts" in headers["Content-Security-Policy"]
    assert "allow-same-origin" not in headers["Content-Security-Policy"]
    assert server.get("/paddlemem/runs")[0] == 404


def test_a_request_without_the_token_gets_nothing(server):
    assert server.get("paddlemem/runs", token="")[0] == 403
    assert "训练" not in server.get("paddlemem/report", path="项目 一/paddlemem-runs/记录", token="wrong")[2]


@pytest.mark.parametrize(
    "path",
    [
        *("../outside", "项目 一/../../outside", "ABSOLUTE", "linked", "up/outside", ".hidden"),
        *("linked-run.json", "linked-owner.jsonl", "linked-summary.json", "piped", "", "absent", "nul\0", "x" * 5000),
    ],
    ids=lambda path: ascii(path[:24]),
)
def test_nothing_outside_the_root_and_no_link_or_pipe_is_read(server, path):
    path = path.replace("ABSOLUTE", str(server.folder.parent / "outside"))
    status, _, body = server.get("paddlemem/report", path=path)
    assert status in (400, 404)
    assert SECRET not in body
    assert path not in server.runs()
    for route, query in (("diff", {"before": path, "after": path}), ("cell", {"path": path})):
        assert server.get(f"paddlemem/{route}", **query)[0] in (400, 404)
    before = sorted(map(str, server.folder.parent.glob("*/*")))
    for method in ("DELETE", "PATCH"):
        assert server.get("paddlemem/run", method, path=path)[0] in (400, 409)
    assert sorted(map(str, server.folder.parent.glob("*/*"))) == before


def test_only_a_finished_run_with_nothing_else_in_it_is_deleted_and_only_with_the_token(server):
    folder = copy_of_sample(server.folder / "doomed", owner=this_process(), started_unix_s=time.time())

    def delete(**query):
        status, _, body = server.get("paddlemem/run", "DELETE", **{"path": "doomed", **query})
        assert (folder / "run.json").exists() == (status != 200)
        return body

    (server.folder / "alias").symlink_to(folder)
    assert "link" in delete(path="alias")
    assert "Forbidden" in delete(token="")
    (folder / "scratch").mkdir()
    assert "still being recorded" in delete()
    (folder / "scratch").rmdir()
    for name in ("model.pdparams", "captures/notes.txt", "results.jsonl"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).touch()
        assert name in delete()
        (folder / name).unlink()
    delete()
    assert not folder.exists()


def test_a_renamed_run_keeps_all_else_and_is_found_among_more_than_are_listed(server):
    folder = copy_of_sample(server.folder / "many/oldest", started_unix_s=1.0, from_a_later_release=7)
    before = json.loads((folder / "run.json").read_text())
    assert server.get("paddlemem/run", "PATCH", path="many/oldest", name=" ")[0] == 409
    assert server.get("paddlemem/run", "PATCH", path="many/oldest", name="基线 <b>")[0] == 200
    assert json.loads((folder / "run.json").read_text()) == {**before, "name": "基线 <b>", "is_named": True}
    summaries = to_json(summarise(analyse(read_run(RunFolder.open(folder)))))
    for number in range(100):
        (copy_of_sample(server.folder / f"many/{number}") / "summary.json").write_text(summaries)
    try:
        wait_until(lambda: len(server.runs()) == 100)
        assert "many/oldest" not in server.runs()
        assert [path for path, run in server.runs(search="<B> 基线").items() if run["matches"]] == ["many/oldest"]
    finally:
        shutil.rmtree(server.folder / "many")


def test_a_folders_own_page_is_never_served(server):
    (copy_of_sample(server.folder / "planted") / "report.html").write_text("<script>planted()</script>")
    assert "planted()" not in server.get("paddlemem/report", path="planted")[2]


def test_a_damaged_summary_is_made_afresh_and_a_deleted_run_leaves_the_list(server):
    (copy_of_sample(server.folder / "damaged") / "summary.json").write_text('{"en": {"badge": 3')
    assert summary_of(server, "damaged")["state"] == "leak"
    shutil.rmtree(server.folder / "damaged")
    assert "damaged" not in server.runs()


def test_the_server_answers_while_a_report_is_being_made(server):
    def reader():
        children = psutil.Process().children(recursive=True)
        return next((each for each in children if {"paddlemem.server.reading", "report"} <= words_of(each)), None)

    with ThreadPoolExecutor() as pool:
        report = pool.submit(server.get, "paddlemem/report", path="项目 一/paddlemem-runs/记录")
        process = wait_until(reader)
        process.suspend()
        try:
            assert server.get("api/status")[0] == 200
            assert server.runs()
            assert not report.done()
        finally:
            process.resume()
        assert report.result()[0] == 200


def words_of(process):
    try:
        return set(process.cmdline())
    except psutil.Error:
        return set()
