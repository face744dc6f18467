"""Scripts for the watchpoint's tests. Each marks a storing line with `# keeps <holder>`."""

import re
import textwrap
from pathlib import Path

from paddlemem.core.run.folder import RunFolder
from paddlemem.core.run.reader import read_run
from tests.support import install_by_hand, paced

_WATCHING = '''
import sys, threading
from paddlemem.core.error_boundary import ErrorBoundary
from paddlemem.core.run.user_code import UserCode
from paddlemem.heap.tree import Step
from paddlemem.heap.watch.gauge import gauge_for
from paddlemem.heap.watch.route import Route
from paddlemem.probe.probe import Probe
from paddlemem.probe.watch.sightings import Sightings
from paddlemem.probe.watch.watchpoint import Target, Watchpoint

def until_observed(*paths, most=600):
    """Step numbers, until each of these holders has its line and the watchpoint is off again."""
    state, missing = Probe.active.state, set(paths)
    add = state.journal.add
    def add_and_note(record):
        if any(site.is_observed for site in getattr(record, "store_sites", ())):
            missing.discard(record.path)
        add(record)
    state.journal.add = add_and_note
    for step in range(most):
        if not missing and not state.stores.is_armed:
            break
        yield step
    state.journal.add = add

def is_armed():
    return Probe.active.state.stores.is_armed

def hooks():
    """Those that are set in this thread, and for new ones."""
    tools = [sys.monitoring.get_tool(tool) for tool in range(6)] if sys.version_info >= (3, 12) else []
    return list(filter(None, [sys.gettrace(), threading.gettrace(), *tools]))

class Watch:
    """Watches a variable of the caller's, with no profile around it and no schedule."""

    def __init__(self, name, allowance_s=1e9):
        frame, self._faults, self._sightings = sys._getframe(1), [], Sightings()
        code, namespace = frame.f_code, frame.f_globals
        if name in code.co_varnames + code.co_cellvars:
            route = Route((Step("local", name),), function=code.co_name, file=code.co_filename)
        else:
            route = Route((Step("global", name),), module=namespace["__name__"], namespace_id=id(namespace))
        self.point = Watchpoint(ErrorBoundary("watchpoint", lambda *fault: self._faults.append(fault)))
        target = Target(gauge_for(route, {}), frozenset([name]), self._sightings)
        self.has_started = self.point.arm([target], UserCode.of_this_process({}), allowance_s)

    def stop(self):
        """Returns the source of the lines that were seen to store."""
        self.point.disarm()
        assert not self._faults, self._faults
        code = UserCode.of_this_process({})
        return [code.describe(stack[-1]).source for stack in self._sightings.stacks()]
'''
LIBRARY = """\
class Board:
    def __init__(self):
        self._rows = []
    def log(self, value):
        self._put(value)
    def _put(self, value):
        self._rows.append(value)  # in the library
"""


def install():
    """In a folder that a `paddle_process` imports from. Returns it."""
    folder = Path("site-packages").resolve()
    install_by_hand(folder, "watching", {"watching.py": _WATCHING, "board.py": LIBRARY})
    return folder


def training(code):
    install()
    return paced("from watching import *\nblock = lambda: np.ones(2**14)\n" + textwrap.dedent(code))


def marked_lines(code):
    lines = enumerate(code.splitlines(), 1)
    return {match[1]: number for number, line in lines if (match := re.search(r"# keeps (.+)", line))}


def holders():
    """Those of the run in `run` that have a storing line, by path. Among workers, one that observed it counts."""
    run = read_run(RunFolder.open("run"))
    assert not [note for note in run.notes if note.reason.endswith("_failed")]
    found = [holder for process in run.processes for holder in process.holders.values() if holder.store_sites]
    return {holder.path: holder for holder in sorted(found, key=lambda holder: holder.store_sites[0].is_observed)}


def store_sites():
    return {path: holder.store_sites[0] for path, holder in holders().items()}


def observed_lines():
    return {path: site.frame.line for path, site in store_sites().items() if site.is_observed}
