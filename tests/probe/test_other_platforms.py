"""Linux with what Windows lacks hidden. Neither Windows nor macOS itself has been tested."""

import os
import re
from pathlib import Path

import pytest

from tests.kernel import Kernel
from tests.probe.helpers import note_codes
from tests.support import (
    MIB,
    PADDLEMEM,
    execute,
    line_of,
    paced,
    profile_script,
    report,
    run_python,
    succeed,
    write_script,
)

NOTES = ["There is no memray, so lines come from tracemalloc, which sees no tensors or native memory."]
LEAK = paced(
    """
    def make_sample():
        return np.ones(2**17)
    kept = []
    for _ in range(300):
        paced_step()
        passing = np.ones(2**18)
        kept.append(make_sample())
    """
)


@pytest.fixture
def bare(monkeypatch, tmp_path):
    (tmp_path / ".proc").symlink_to("/proc")
    monkeypatch.setenv("PROC_FOR_PSUTIL", str(tmp_path / ".proc"))
    monkeypatch.setenv("PYTHONPATH", os.fspath(Path(__file__).with_name("bare_platform")))


@pytest.mark.usefixtures("bare")
def test_a_leak_has_its_timeline_holder_and_lines():
    found = profile_script(LEAK)
    (suspect,) = found["suspects"]
    assert (found["verdict"], suspect["holder"], found["notes"]) == ("leak", "kept", NOTES)
    assert found["peak_bytes"] > 300 * MIB
    assert suspect["bytes_per_step"] == pytest.approx(MIB, rel=0.1)
    assert suspect["kept_at"]["line"] == line_of("kept.append", LEAK)
    assert suspect["allocated_at"]["line"] == line_of("return np.ones", LEAK)
    assert "make_sample" in [frame["function"] for frame in suspect["stack"]]


@pytest.mark.usefixtures("bare")
def test_the_magic_tells_a_leak_from_a_ring_buffer(tmp_path):
    with Kernel(tmp_path) as kernel:
        kernel.run("%load_ext paddlemem\n" + paced("import collections"))
        for kept, verdict in {"collections.deque(maxlen=20)": "stable", "[]": "leak"}.items():
            kernel.run(f"%%paddlemem\nkept = {kept}\nfor _ in range(200): paced_step(); kept.append(np.ones(2**17))")
            assert (kernel.last_report()["verdict"], kernel.last_report()["notes"]) == (verdict, NOTES)
        assert kernel.last_report()["suspects"][0]["allocated_at"]["line"] == 3


@pytest.mark.usefixtures("bare")
def test_a_crash_is_still_explained():
    assert execute(*PADDLEMEM, "run", "-o", "run", write_script("x = 1\nbytearray(2**60)")).returncode == 1
    assert (report()["ending"]["cause"], report()["ending"]["facts"]["line"]) == ("host-oom", 2)


@pytest.mark.usefixtures("bare")
def test_the_users_own_tracemalloc_is_as_they_left_it_and_threads_survive_the_switches():
    profile_script(
        """
        import threading, time, tracemalloc, zlib
        from paddlemem.probe.probe import Probe
        windows = Probe.active.state.windows
        def compress():
            while True: zlib.compress(bytes(2**12))  # which calls the raw allocator with no GIL
        threading.Thread(target=compress, daemon=True).start()
        kept = []
        def work(): kept.append(bytearray(2**17)); time.sleep(0.01)
        for _ in range(3):
            for _ in range(100): work()
            windows._open_from_user_thread()
            assert windows.is_open
            assert not tracemalloc.is_tracing()
            tracemalloc.start(3)
            for _ in range(10): kept.append(bytearray(2**17))
            assert tracemalloc.get_traceback_limit() == 3 and tracemalloc.get_traced_memory()[0] >= 10 * 2**17
            tracemalloc.stop()
        """
    )
    assert report()["verdict"] == "leak"


def test_doctor_says_what_works_and_why_the_rest_does_not(request):
    def states():
        text = succeed(*PADDLEMEM, "doctor").stdout
        return dict(re.findall(r"^(\S.*?)   +(yes|partly|no) ", text, re.MULTILINE)), " ".join(text.split())

    here, _ = states()
    request.getfixturevalue("bare")
    there, text = states()
    assert {name: state for name, state in there.items() if here[name] != state} == {
        "Heap": "no",
        "Allocating lines": "partly",
        "Memory by op": "partly",
        "Shared memory": "no",
        "Crashes": "partly",
        **({} if here["Attaching"] == "no" else {"Attaching": "no"}),
    }
    assert there["RAM and verdict"] == "yes"
    assert "tracemalloc sees Python objects" in text


def test_an_untested_python_gets_a_verdict_and_lines_but_no_heap_snapshot():
    code = """
        import time, paddlemem, paddlemem.core.tested
        paddlemem.core.tested.PYTHONS = ()
        kept = []
        with paddlemem.profile("run", view="none"):
            for _ in range(400):
                kept.append(bytearray(2**18)); time.sleep(0.01)
    """
    run_python(code)
    found = report()
    assert (found["verdict"], note_codes()) == ("leak", ["untested_python"])
    assert [(row["holder"], row["allocated_at"]["line"]) for row in found["suspects"]] == [(None, 7)]
