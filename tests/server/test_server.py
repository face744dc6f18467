"""The server extension's routes, on a real server under a URL prefix."""

import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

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
