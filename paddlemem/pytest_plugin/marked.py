"""Profiles one test, and fails it unless its mark's conditions hold."""

import contextlib
import gc
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

from paddlemem.core.errors import PaddlememError
from paddlemem.core.i18n import Translator
from paddlemem.core.options import Options, parse_size
from paddlemem.heap import malloc
from paddlemem.session.in_process import InProcessSession
from paddlemem.session.profile import findings_of, language_of

_CONDITIONS = ("no_leak", "max_peak", "max_device_peak")


def run_marked(run_test: Callable[[], None], name: str, marks: list[Any]) -> None:
    """The marks come closest first, and the closest wins for each condition."""
    try:
        failure = _failure(run_test, name, marks)
    except _BadMarkError as error:
        failure = f"paddlemem: {error}"
    if failure:
        pytest.fail(failure, pytrace=False)


class _BadMarkError(Exception):
    """Apart from a PaddlememError that the test itself may raise."""


def _failure(run_test: Callable[[], None], name: str, marks: list[Any]) -> str | None:
    __tracebackhide__ = True
    from paddlemem.render.check import Conditions, check

    asked = {key: value for mark in reversed(marks) for key, value in mark.kwargs.items()}
    is_bad = any(mark.args or not mark.kwargs for mark in marks) or asked.keys() - set(_CONDITIONS)
    if not (is_bad or any(asked.values())):
        run_test()
        return None
    folder, holds = Path(tempfile.mkdtemp(prefix="paddlemem-test-")), True
    try:
        try:
            if is_bad:
                raise PaddlememError("name a condition to check: {choices}", choices=", ".join(_CONDITIONS))
            sizes = [size and parse_size(size) for size in map(asked.get, _CONDITIONS[1:])]
            conditions = Conditions(bool(asked.get("no_leak")), sizes[0], sizes[1], is_above_start=True)
            _forget_earlier_tests()
            # pytest has the descriptors of the output.
            session = InProcessSession(Options(folder / "run", view="none", tail=False), name)
        except PaddlememError as error:
            raise _BadMarkError(error) from None
        session.start()
        try:
            if conditions.peak_bytes and not conditions.no_leak:  # which needs heap snapshots, between windows
                session.trace_throughout()
            _run_test(run_test)
        finally:
            session.stop(None)
        say = Translator(language_of(session.profile))
        holds, text = check(findings_of(session.profile, share=False), conditions, say)
        return None if holds else f"{text}\n{say('Report:')} {session.folder.report}"
    finally:
        if holds:
            shutil.rmtree(folder, ignore_errors=True)


def _run_test(run_test: Callable[[], None]) -> None:
    """Traced stacks are cut at this name."""
    __tracebackhide__ = True
    run_test()


def _forget_earlier_tests() -> None:
    """This one could use the memory that they freed unseen, and a spike shows only if it is a new high."""
    gc.collect()
    if libc := malloc.glibc():
        libc.malloc_trim(0)
    with contextlib.suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")
