"""Takes heap snapshots in a small script, with no profile around it."""

import json
import os
import textwrap
from pathlib import Path

from tests.support import install_by_hand, run_python

_HELPERS = """
import atexit, json, threading
from paddlemem.heap.growth import GrowthTracker
from paddlemem.heap.snapshot import USUAL, HeapSnapshot
from paddlemem.heap.tree import bytes_by_place
from paddlemem.core.run.user_code import UserCode
from paddlemem.core.run.codec import to_json

def _start():
    tracker, found, paths, main = GrowthTracker(), [], {}, threading.get_ident()
    def take_snapshot(with_graphs=False):
        '''Returns the bytes behind each holder whose graphs were sized, by path.'''
        code = UserCode.of_this_process({})
        with HeapSnapshot(code, USUAL, main, True) as snapshot:
            snapshot.take(with_callbacks=True)
            changes = tracker.compare(snapshot, 0.0, memory_is_missing=True)
            if with_graphs:
                tracker.measure_graphs(snapshot, changes)
        holders = [each for each in tracker.describe(changes, code, None) if hasattr(each, "path")]
        found.extend(map(to_json, holders))
        paths.update((holder.number, holder.path) for holder in holders)
        return {paths[each.number]: each.size_bytes for each in changes.graphs if each.number in paths}
    atexit.register(lambda: print(f"[{','.join(found)}]"))
    return take_snapshot

def sizes(budget=USUAL):
    with HeapSnapshot(UserCode.of_this_process({}), budget, threading.main_thread().ident, True) as snapshot:
        snapshot.take(with_callbacks=True)
        found = dict(sorted((node.path, sum(bytes_by_place(node.total).values())) for node in snapshot.nodes))
        return {**found, "sampled": snapshot.walk.was_sampled, "cut short": snapshot.walk.was_cut_short}

take_snapshot = _start()
"""


def run(code, paddle_process=None):
    """The script can call `take_snapshot()` and `sizes()`. Returns the holders that it saw grow, by path."""
    library = Path("site-packages")
    install_by_hand(library, "snapshots", {"snapshots.py": _HELPERS})
    script = "import numpy as np; from snapshots import take_snapshot, sizes; MIB = 2**20" + textwrap.dedent(code)
    environment = {**os.environ, "PYTHONPATH": str(library.resolve())}
    output = paddle_process.run(script) if paddle_process else run_python(script, env=environment).stdout
    return {holder["path"]: holder for holder in json.loads(output.splitlines()[-1])}
