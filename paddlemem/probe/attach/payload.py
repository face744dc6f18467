"""The text of this file is what the injector runs, in a process that may not have paddlemem on its path."""

import _thread
import signal
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder

# The monitor reads what these write, so the process's own copies, which may be other versions, will not do.
_OURS = ("paddlemem", "memray")


class _Finder:
    """Lends the attaching process's packages to one thread. The program's own imports find what they always did."""

    def __init__(self, folders: list[str], names: Sequence[str] | None) -> None:
        self._folders, self._names, self._thread = folders, names, _thread.get_native_id()

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        is_lent = path is None and _thread.get_native_id() == self._thread and name in (self._names or [name])
        return PathFinder.find_spec(name, self._folders) if is_lent else None


def main(folders: list[str], version: str, run_path: str, until_s: float) -> None:
    """Raises RuntimeError, with a word that session/attach/command.py knows, if the process cannot have a probe."""
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals() - {signal.SIGSEGV, signal.SIGBUS})
    if getattr(sys.modules.get("paddlemem"), "__version__", version) != version:
        raise RuntimeError("paddlemem:other_version")
    first, last = _Finder(folders, _OURS), _Finder(folders, None)
    sys.meta_path = [first, *sys.meta_path, last]  # a new list, since an import may be walking the old one
    try:
        from paddlemem.probe.attach.recording import begin

        if obstacle := begin(run_path, until_s):
            raise RuntimeError(f"paddlemem:{obstacle}")
    finally:
        sys.meta_path = [finder for finder in sys.meta_path if finder not in (first, last)]
