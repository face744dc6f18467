"""The program behind `paddlemem demo`."""

import contextlib
import importlib.util
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from paddlemem.core.errors import PaddlememError


@contextlib.contextmanager
def script() -> Iterator[Path]:
    """A copy outside the package, where it counts as the user's own code."""
    if missing := [name for name in ("paddle", "setuptools") if importlib.util.find_spec(name) is None]:
        packages = " ".join(missing).replace("paddle", "paddlepaddle")
        raise PaddlememError("the demo needs Paddle; get it with: pip install {packages}", packages=packages)
    with tempfile.TemporaryDirectory(prefix="demo-") as folder:
        yield Path(shutil.copy(Path(__file__).with_name("train.py"), folder))
