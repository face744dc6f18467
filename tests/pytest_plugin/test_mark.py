"""`@pytest.mark.paddlemem`, in a real pytest."""

import re
import sys
from xml.etree import ElementTree

from tests.support import execute, line_of, paced, succeed, write_script

TESTS = paced("""
    import pytest
    kept = []

    @pytest.mark.paddlemem(no_leak=False)
    def test_opts_out():
        pass

    @pytest.mark.paddlemem(no_leak=True)
    @pytest.mark.paddlemem(max_peak="1G")
    def test_leaks():
        for _ in range(320):
            paced_step()
            kept.append(np.ones(2**16))

    @pytest.mark.paddlemem(no_leak=True, max_peak="150M")
    def test_is_healthy():
        for _ in range(80):
            paced_step()

    @pytest.mark.paddlemem(max_peak="150M")
    def test_takes_too_much_for_a_moment():
        time.sleep(0.1)
        assert np.ones(300 * 2**20, "uint8").any()
        time.sleep(0.1)

    @pytest.mark.paddlemem(max_peak="150M")
    def test_fails_by_itself():
        assert 1 + 1 == 3

    @pytest.mark.paddlemem(max_peek="1G")
    def test_has_a_misspelt_mark():
        pass
""")


def test_a_marked_test_fails_with_the_holder_and_the_line_also_under_xdist(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    done = execute(
        sys.executable,
        "-m",
        "pytest",
        "--strict-markers",
        "--junitxml=out.xml",
        "-n2",
        write_script(TESTS, "test_it.py"),
    )
    cases = ElementTree.parse("out.xml").iter("testcase")
    failures = {case.get("name"): "".join(each.text for each in case.iter("failure")) for case in cases}

    assert failures["test_is_healthy"] == failures["test_opts_out"] == "", done.stdout
    assert f"kept  test_it.py:{line_of('kept.append', TESTS)}" in failures["test_leaks"]
    too_much = failures["test_takes_too_much_for_a_moment"]
    assert 290 <= int(re.search(r"added RAM was (\d+) MiB", too_much)[1]) <= 340, too_much
    assert f"300 MiB  test_it.py:{line_of('300 * 2', TESTS)}" in too_much
    assert "assert (1 + 1) == 3" in failures["test_fails_by_itself"]
    assert "no_leak, max_peak, max_device_peak" in failures["test_has_a_misspelt_mark"]
    assert len(list(tmp_path.glob("paddlemem-test-*/run/report.html"))) == 2


def test_with_no_mark_it_loads_next_to_nothing():
    code = """
        import sys
        def test_modules():
            assert "paddlemem.pytest_plugin" in sys.modules
            assert not [name for name in sys.modules if name.startswith(("paddlemem.probe", "memray"))]
    """
    succeed(sys.executable, "-m", "pytest", write_script(code, "test_it.py"))
