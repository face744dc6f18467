import contextlib
import os
import sys

import pytest

from paddlemem.system.external_process import ExternalProcess
from tests.support import started


@pytest.mark.parametrize("has_pidfd", [True, False])
def test_the_status_of_a_collected_process_is_right_or_unknown(monkeypatch, has_pidfd):
    if not has_pidfd:
        monkeypatch.delattr(os, "pidfd_open")
    with (
        started(sys.executable, "-c", "input(); exit(7)", stdin=-1) as process,
        contextlib.closing(ExternalProcess(process.pid)) as external,
    ):
        assert not external.has_ended_within(0)
        process.communicate("\n")
        assert external.has_ended_within(0)
        tells = has_pidfd and tuple(map(int, os.uname().release.split(".")[:2])) >= (6, 15)
        assert external.exit_code() == (7 if tells else None)
