"""One recording, from making its folder to its result."""

import os
import platform
import shutil
import time
from collections.abc import Sequence

from paddlemem.core import files
from paddlemem.core.error_boundary import ErrorBoundary
from paddlemem.core.i18n import Phrase
from paddlemem.core.options import Options, choose_language, parse_size
from paddlemem.core.run.folder import RunFolder
from paddlemem.core.run.owner import this_process
from paddlemem.core.run.records import FORMAT, CellMark, Ending, How, Manifest, Note
from paddlemem.core.version import __version__
from paddlemem.session.live.screens import current_shell
from paddlemem.session.live.view import LiveView
from paddlemem.session.monitor_process import MonitorProcess
from paddlemem.session.notebook import cell_id, kernel_id, notebook_path
from paddlemem.session.profile import Profile, cell_output_of
from paddlemem.system.installation import version_of

# The report of a day's run takes seconds.
_LONGEST_REPORT_S = 120.0


class Session:
    """The folder, the monitor and the view. The probe is in whichever process is the root."""

    def __init__(
        self,
        options: Options,
        default_name: str,
        command: Sequence[str] = (),
        watched_pid: int | None = None,
        attached_pids: Sequence[int] = (),
    ) -> None:
        manifest = Manifest(
            format=FORMAT,
            name=options.name or default_name,
            is_named=bool(options.name),
            command=tuple(command),
            started_unix_s=time.time(),
            started_monotonic_s=time.monotonic(),
            directory=os.getcwd(),
            versions=_versions(),
            limit_bytes=options.limit_bytes,
            lang=choose_language(options.lang),
            owner=this_process(),
            machine=(platform.node() or "machine") if options.join else None,
            notebook=notebook_path(),
            kernel=kernel_id(current_shell()),
            cell=cell_id(current_shell()),
            watched_pid=watched_pid,
            attached_pids=tuple(attached_pids),
            fit_bytes=None if options.fit is None else parse_size(options.fit),
            visualdl=None if options.visualdl is None else os.path.abspath(os.path.expanduser(options.visualdl)),
            **options.recorded,
        )
        self.folder = RunFolder.create(options.output, manifest)
        self.folder.make_local()
        self.profile = Profile([self.folder], options.view)
        self._journal = self.folder.journal("owner")
        self._view = LiveView(self.folder, options.view, self.note)
        self._monitor: MonitorProcess | None = None
        self._has_ended = self._is_ending_written = False

    def start_monitoring(self, root_pid: int | None) -> None:
        """Returns once the machine has been looked at. A root that is yet to be started is named to `follow`."""
        boundary = ErrorBoundary("sampling", self.note)
        monitor = boundary.run(MonitorProcess, self.folder, root_pid)
        try:
            self._view.start()  # its imports take about as long as the monitor's
        finally:
            if monitor:
                boundary.run(self._adopt, monitor)

    def follow(self, root_pid: int) -> None:
        if self._monitor:
            self._monitor.follow(root_pid)

    def abandon(self) -> None:
        """The root could not be started, so there is no run."""
        self._view.stop()
        self._end_monitor()
        shutil.rmtree(self.folder.path)

    def warn_if_gpu_is_occupied(self) -> None:
        ErrorBoundary("cards", self.note).run(self._view.warn_of_contention)

    def tell(self, sentence: Phrase) -> None:
        self._view.tell(sentence)

    def mark_cell(self, label: str, identity: str = "", digest: str = "") -> None:
        self._journal.write(CellMark(self.folder.now_s(), label, identity, digest))

    def end(self, how: How, detail: str = "") -> None:
        """Tells the monitor to finish, which it does whether or not anyone waits."""
        if not self._has_ended:
            self._has_ended = True
            self._view.tell_of_disk()  # while the monitor has not removed the evidence
            self._is_ending_written = self._journal.write(Ending(self.folder.now_s(), how, detail))

    def finish(self) -> None:
        """Waits for the report and shows the result."""
        try:
            if self._is_ending_written:
                ErrorBoundary("writing", self.note).run(self._wait_for_report)
        finally:
            self._view.stop()
        if not self._is_ending_written:
            self._view.tell_of_disk()
            self._end_monitor()  # it would wait for that ending
        if files.exists(self.folder.path):
            if not (files.exists(self.folder.report) or (self._monitor and self._monitor.is_running)):
                self._view.tell_fault("writing_failed", "")
            self._view.show_result(lambda: cell_output_of(self.profile))

    def _adopt(self, monitor: MonitorProcess) -> None:
        monitor.wait_for_first_sample()
        self._monitor = monitor

    def _wait_for_report(self) -> None:
        if self._wait_for_monitor() and self.folder.scratch.exists():
            self.note("watcher_died", "")
            self._adopt(MonitorProcess(self.folder, os.getpid()))
            self._wait_for_monitor()

    def _wait_for_monitor(self) -> bool:
        if not (has_ended := self._monitor is None or self._monitor.wait(_LONGEST_REPORT_S)):
            self._view.tell_fault("report_late", "")
        return has_ended

    def _end_monitor(self) -> None:
        if self._monitor:
            self._monitor.kill()
        self.folder.remove_working_files()

    def note(self, reason: str, detail: str) -> None:
        if not self._journal.write(Note(self.folder.now_s(), reason, detail)):
            self._view.tell_fault(reason, detail)


def _versions() -> dict[str, str]:
    versions = {"paddlemem": __version__, "system": f"{platform.system()} {platform.release()}"}
    if memray := version_of("memray"):
        versions["memray"] = memray
    return versions
