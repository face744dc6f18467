"""One recording, from making its folder to its result."""

import contextlib
import os
import platform
import shutil
import subprocess
import time
from collections.abc import Sequence

from paddlemem.display.cells import cell_id, kernel_id, notebook_path
from paddlemem.display.live import LiveView
from paddlemem.display.screens import current_shell
from paddlemem.machine.installation import version_of
from paddlemem.options import Options, choose_language
from paddlemem.probe.guard import Guard
from paddlemem.result import Profile, snapshot_of
from paddlemem.run.folder import RunFolder
from paddlemem.run.owner import this_process
from paddlemem.run.records import FORMAT, CellMark, Ending, How, Manifest, Note
from paddlemem.version import __version__
from paddlemem.watcher.spawn import spawn


class Session:
    """The folder, the watcher and the view. The probe is in whichever process is the root."""

    def __init__(
        self, options: Options, default_name: str, command: Sequence[str] = (), watched_pid: int | None = None
    ) -> None:
        manifest = Manifest(
            format=FORMAT,
            name=options.name or default_name,
            command=tuple(command),
            started_unix_s=time.time(),
            started_monotonic_s=time.monotonic(),
            directory=os.getcwd(),
            versions=_versions(),
            limit_bytes=options.limit_bytes,
            lang=choose_language(options.lang),
            lines=options.lines,
            share=options.share,
            holders=options.holders,
            ops=options.ops,
            guard=options.guard,
            tail=options.tail,
            owner=this_process(),
            native=options.native,
            machine=(platform.node() or "machine") if options.join else None,
            notebook=notebook_path(),
            kernel=kernel_id(current_shell()),
            cell=cell_id(current_shell()),
            keep_captures=options.keep_captures,
            watched_pid=watched_pid,
        )
        self.folder = RunFolder.create(options.output, manifest)
        self.profile = Profile([self.folder], options.view)
        self._journal = self.folder.journal("owner")
        self._view = LiveView(self.folder, options.view, self._note)
        self._disk_guard = Guard("writing", self._note)
        self._watcher: subprocess.Popen[bytes] | None = None
        self._has_ended = False

    def watch(self, root_pid: int | None) -> None:
        """Returns once the machine has been looked at. A root that is yet to be started is named to `follow`."""
        Guard("sampling", self._note).run(self._start_watcher, root_pid)
        self._view.start()

    def follow(self, root_pid: int) -> None:
        if self._watcher and self._watcher.stdin:
            with contextlib.suppress(OSError), self._watcher.stdin as orders:
                orders.write(b"%d\n" % root_pid)

    def abandon(self) -> None:
        """The root could not be started, so there is no run."""
        self._view.stop()
        if self._watcher:
            self._watcher.kill()
            self._watcher.wait()
        shutil.rmtree(self.folder.path)

    def warn_if_card_is_crowded(self) -> None:
        Guard("cards", self._note).run(self._view.warn_of_crowding)

    def mark_cell(self, label: str, identity: str = "", digest: str = "") -> None:
        self._disk_guard.run(self._journal.write, CellMark(self.folder.now_s(), label, identity, digest))

    def end(self, how: How, detail: str = "") -> None:
        """Tells the watcher to finish, which it does whether or not anyone waits."""
        if not self._has_ended:
            self._has_ended = True
            self._disk_guard.run(self._journal.write, Ending(self.folder.now_s(), how, detail))

    def finish(self) -> None:
        """Waits for the report and shows the result."""
        try:
            self._disk_guard.run(self._wait_for_report)
        finally:
            self._view.stop()
        if not self._disk_guard.is_on and self._watcher:
            self._watcher.kill()  # it would wait for an ending that could not be written
            self._watcher.wait()
        self._view.show_result(lambda: snapshot_of(self.profile))

    def _start_watcher(self, root_pid: int | None) -> None:
        self._watcher = spawn("paddlemem.watcher.loop", self.folder, os.getpid(), root_pid or "")
        if root_pid and self._watcher.stdin:
            self._watcher.stdin.close()
        if self._watcher.stdout:
            with self._watcher.stdout as ready:
                ready.read()  # closed after the first sample

    def _wait_for_report(self) -> None:
        if self._watcher:
            self._watcher.wait()
        if self.folder.scratch.exists():
            self._note("watcher_died", "")
            self._start_watcher(os.getpid())
            if self._watcher:
                self._watcher.wait()

    def _note(self, reason: str, detail: str) -> None:
        try:
            self._journal.write(Note(self.folder.now_s(), reason, detail))
        except OSError:
            self._view.tell_fault(reason, detail)


def _versions() -> dict[str, str]:
    versions = {"paddlemem": __version__, "system": f"{platform.system()} {platform.release()}"}
    if memray := version_of("memray"):
        versions["memray"] = memray
    return versions
