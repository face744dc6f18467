"""`paddlemem attach` on real servers under load."""

import re
import sys
import sysconfig
from pathlib import Path

import pytest

import paddlemem
from tests.service.running import ALLOCATES, KEEPS, OUTPUT_BYTES, Load, serving
from tests.support import MIB, PADDLEMEM, execute, report, succeed, wait_until

pytestmark = pytest.mark.usefixtures("programs")


def attach(service, seconds, folder="run"):
    succeed(*PADDLEMEM, "attach", service.process.pid, "-o", folder, "--duration", seconds)
    return report(folder)


def without_paddlemem():
    """A path with all that is installed but paddlemem and what only it needs."""
    Path("packages").mkdir()
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if not re.search("paddlemem|memray|pympler|psutil|rich", entry.name, re.IGNORECASE):
            Path("packages", entry.name).symlink_to(entry)
    return str(Path("packages").resolve())


def assert_leak_is_named(found):
    top = found["suspects"][0]
    assert (found["verdict"], found["notes"]) == ("leak", []), found["summary"]
    assert top["holder"].endswith("engine.results")
    assert (top["kept_at"], top["kept_at_observed"]) == ({"file": "engine.py", "line": KEEPS}, True)
    assert top["allocated_at"] == {"file": "engine.py", "line": ALLOCATES}
    assert top["bytes_per_step"] == pytest.approx(OUTPUT_BYTES, rel=0.3)
    assert "KiB per request" in found["summary"]


def test_a_service_that_has_no_paddlemem_is_diagnosed_and_left_as_it_was():
    path = without_paddlemem()
    assert execute(sys.executable, "-S", "-c", "import memray", env={"PYTHONPATH": path}).returncode
    with serving("flask", through=["-S"], PYTHONPATH=path, TABLE_MIB="40") as service:
        state, (threads, descriptors) = service.get("/state"), service.resources()
        with Load(service) as load:
            wait_until(lambda: len(load.times) >= 300)
            found = attach(service, 10)
        after_one = service.resources()
        with Load(service) as later_load:
            assert attach(service, 2, "again")["steps"]
        assert (service.get("/state"), service.resources()) == (state, after_one)

    assert after_one == (threads, descriptors + 2)  # libunwind's pipe
    assert load.faults == later_load.faults == []
    assert_leak_is_named(found)
    top, largest = found["suspects"][0], {row["holder"]: row["held_bytes"] for row in found["largest"]}
    assert top["held_bytes"] >= (300 + 0.9 * found["steps"]) * OUTPUT_BYTES
    assert largest == pytest.approx({"engine.results": top["held_bytes"], "engine.table": 40 * MIB}, rel=0.05)
    assert "engine.table" in paddlemem.load("run").save_html("report.html").read_text()


@pytest.mark.parametrize(("server", "workers"), [("gunicorn", 2), ("gevent", 1)])
def test_given_the_master_it_finds_the_workers_that_grow(server, workers):
    with serving(server) as service, Load(service) as load:
        wait_until(lambda: len(load.times) >= 300)
        found, pids = attach(service, 10), sorted(worker.pid for worker in service.process.children())
    assert load.faults == []
    assert_leak_is_named(found)
    assert (len(pids), found["suspects"][0]["pids"]) == (workers, pids if workers > 1 else [])


def test_the_repaired_service_is_stable():
    with serving("uvicorn", KEEP="16") as service, Load(service) as load:
        wait_until(lambda: len(load.times) >= 300)
        found = attach(service, 6)
    assert (found["verdict"], found["step_unit"], found["notes"], load.faults) == ("stable", "request", [], [])


def test_a_leaking_service_that_gets_only_health_checks_is_not_stable():
    with serving("flask") as service, Load(service, route="health"):
        found = attach(service, 3)
    assert (found["verdict"], "health checks" in found["summary"]) == ("inconclusive", True), found["summary"]


def test_new_workers_that_warm_up_are_no_leak():
    """Each fills its bounded cache from empty, for as long as it lives."""
    with serving("recycling", KEEP="400") as service, Load(service):
        first = {worker.pid for worker in service.process.children()}
        found = attach(service, 10)
        assert not first & {worker.pid for worker in service.process.children()}
    assert [row for row in found["suspects"] if not row["pids"]] == []
