"""Mocks files, clocks and JSON, as unit tests do."""

import contextlib
from unittest import mock

from tests.transparency.forcing import same_each_round

kept = []


# Not what memray calls as it starts: os.stat, os.path.isfile, os.path.join, Path.exists and Path.stat.
MOCKED = (
    *("builtins.open", "io.open", "json.dumps", "json.loads", "shutil.disk_usage", "subprocess.Popen"),
    *(f"os.{name}" for name in ("open", "read", "write", "close", "listdir", "getpid", "replace", "unlink")),
    *(f"os.path.{name}" for name in ("exists", "isdir")),
    *(f"pathlib.Path.{name}" for name in ("open", "read_text", "write_text", "glob", "touch")),
    *(f"time.{name}" for name in ("time", "monotonic", "sleep", "perf_counter")),
)

with contextlib.ExitStack() as stack:
    patches = [mock.patch(name) for name in MOCKED]
    for patch in patches:
        patch.getter()  # which imports
    mocks = dict(zip(MOCKED, map(stack.enter_context, patches), strict=True))
    same_each_round(kept, lambda: [name for name, each in mocks.items() if each.called])
