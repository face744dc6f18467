"""Takes censuses in a small script, with no profile around it."""

import json
import os
import textwrap
from pathlib import Path

from tests.support import run_python

_HELPERS = """
import atexit, json, threading
from paddlemem.census.follower import Follower
from paddlemem.census.take import USUAL, Census
from paddlemem.census.tree import bytes_by_place
from paddlemem.run.code import UserCode
from paddlemem.run.codec import to_json

def _start():
    follower, found, main = Follower(), [], threading.get_ident()
    def look():
        code = UserCode.of_this_process({})
        with Census(code, USUAL, main, with_garbage=True, expected_s=0.1) as census:
            census.take()
            changes = follower.compare(census, 0.0, memory_is_missing=True)
        found.extend(to_json(each) for each in follower.describe(changes, code, None) if hasattr(each, "path"))
    atexit.register(lambda: print(f"[{','.join(found)}]"))
    return look

def sizes(budget=USUAL):
    with Census(UserCode.of_this_process({}), budget, threading.main_thread().ident, True, 0.03) as census:
        census.take()
        found = {node.path: sum(bytes_by_place(node.total).values()) for node in census.nodes}
        return {**found, "sampled": census.walk.was_sampled, "cut short": census.walk.was_cut_short}

look = _start()
"""


def run(code):
    """The script can call `look()` and `sizes()`. Returns the holders that it saw grow, by path."""
    library = Path("site-packages")
    library.mkdir(exist_ok=True)
    (library / "looks.py").write_text(_HELPERS)
    script = "import numpy as np; from looks import look, sizes; MIB = 2**20" + textwrap.dedent(code)
    done = run_python(script, env={**os.environ, "PYTHONPATH": str(library.resolve())})
    return {holder["path"]: holder for holder in json.loads(done.stdout.splitlines()[-1])}
