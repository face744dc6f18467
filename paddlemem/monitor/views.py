"""Renders the live view, the summary and the report. Slow to import, so that waits for the first sample."""

from collections.abc import Callable

from paddlemem.analysis.analyse import analyse
from paddlemem.analysis.devices.replay import Replays
from paddlemem.analysis.findings import Findings
from paddlemem.core.error_boundary import ErrorBoundary
from paddlemem.core.files import replace_file
from paddlemem.core.run.codec import to_json
from paddlemem.core.run.folder import RunFolder
from paddlemem.core.run.reader import Run, RunReader
from paddlemem.render.cell_output import render_cell_output
from paddlemem.render.panel import summarise
from paddlemem.render.report import render_report
from paddlemem.render.visualdl_log import VisualDLLog


class Views:
    def __init__(self, folder: RunFolder, note: Callable[[str, str], None]) -> None:
        self._folder, self._replays = folder, Replays()
        self._visualdl_boundary, logdir = ErrorBoundary("visualdl", note), folder.manifest.visualdl
        self._visualdl = self._visualdl_boundary.run(VisualDLLog, logdir, folder.path.name) if logdir else None

    def write_view(self, run: Run) -> Findings:
        findings = self.write_summary(run)
        rendered = render_cell_output(findings, run.manifest.lang, self._folder.report_label(run.manifest.share))
        replace_file(self._folder.live_view, to_json(rendered))
        return findings

    def write_summary(self, run: Run) -> Findings:
        findings = analyse(run, run.manifest.share, replays=self._replays, with_flames=False)
        replace_file(self._folder.summary, to_json(summarise(findings)))
        if self._visualdl:
            self._visualdl_boundary.run(self._visualdl.add, findings)
            if findings.ending:
                self._visualdl_boundary.run(self._visualdl.close)
                self._visualdl = None
        return findings

    def write_report(self) -> Run:
        """Reads the run afresh, in more detail than the live view keeps."""
        run = RunReader(self._folder).read()
        replace_file(self._folder.report, render_report([run], run.manifest.lang, run.manifest.share))
        return run
