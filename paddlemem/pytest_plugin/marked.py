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


def run_marked(run_test: Callable[[], None], name: str, mark: Any) -> None:
    try:
        failure = _failure(run_test, name, mark)
    except _BadMarkError as error:
        failure = f"paddlemem: {error}"
    if failure:
        pytest.fail(failure, pytrace=False)


class _BadMarkError(Exception):
    """Apart from a PaddlememError that the test itself may raise."""


def _failure(run_test: Callable[[], None], name: str, mark: Any) -> str | None:
    __tracebackhide__ = True
    from paddlemem.render.check import Conditions, check

    folder, holds = Path(tempfile.mkdtemp(prefix="paddlemem-test-")), True
    try:
        try:
            if mark.args or mark.kwargs.keys() - set(_CONDITIONS) or not any(mark.kwargs.values()):
                raise PaddlememError("name a condition to check: {choices}", choices=", ".join(_CONDITIONS))
            sizes = [size and parse_size(size) for size in map(mark.kwargs.get, _CONDITIONS[1:])]
            conditions = Conditions(bool(mark.kwargs.get("no_leak")), sizes[0], sizes[1], is_above_start=True)
            _forget_earlier_tests()
            # pytest has the descriptors of the output.
            session = InProcessSession(Options(folder / "run", view="none", tail=False), name)
        except PaddlememError as error:
            raise _BadMarkError(error) from None
        session.start()
        try:
            if conditions.peak_bytes:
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
