"""The result of a run. Analysis and rendering are imported on first use, to keep them out of a training process."""

import contextlib
import os
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from paddlemem.core.errors import PaddlememError, cause_of
from paddlemem.core.i18n import Translator
from paddlemem.core.options import choose_language, parse_size, require_visualdl
from paddlemem.core.run.folder import RunFolder
from paddlemem.core.run.owner import is_gone
from paddlemem.core.run.reader import Run, read_run
from paddlemem.render.rendered import Rendered
from paddlemem.session.live.screens import choose_screen
from paddlemem.session.pages import save_page

if TYPE_CHECKING:
    from paddlemem.analysis.findings import Findings

_ONE_JOB_STARTS_WITHIN_S = 3600
_LAST_WRITE_S = 4.0


class Profile:
    """A recorded run, finished or not. Get one from `profile()`, `load()` or `%paddlemem last`."""

    def __init__(
        self, folders: Sequence[RunFolder], view: str = "auto", lang: str | None = None, share: bool = False
    ) -> None:
        self._folders, self._view = folders, view
        self._lang = choose_language(lang) if lang else folders[0].manifest.lang
        self._share = share or any(folder.manifest.share for folder in folders)
        self._final: Findings | None = None

    @property
    def path(self) -> Path:
        """The run folder, or the one that holds the run folder of each machine."""
        return self._folders[0].path if len(self._folders) == 1 else self._folders[0].path.parent

    @property
    def verdict(self) -> str:
        """One of "leak", "stable" and "inconclusive"; or "growing" while it runs."""
        return self._findings().verdict

    @property
    def steps(self) -> int | None:
        return self._findings().steps

    @property
    def suspects(self) -> list[dict[str, Any]]:
        """Largest first, as in `to_dict()`."""
        return cast(list[dict[str, Any]], self.to_dict()["suspects"])

    def to_dict(self) -> dict[str, Any]:
        """What `paddlemem report --json` prints."""
        from paddlemem.render.as_json import as_json

        return as_json(self._findings(), Translator(self._lang))

    def save_html(self, path: str | os.PathLike[str], *, share: bool = False) -> Path:
        """Writes the report. `share` leaves out your code, paths and data. Only an earlier report is replaced."""
        from paddlemem.render.report import render_report

        return save_page(path, lambda: render_report(self._runs(), self._lang, share or self._share))

    def check(
        self, *, no_leak: bool = False, max_peak: int | str | None = None, max_device_peak: int | str | None = None
    ) -> None:
        """Raises AssertionError unless each condition holds, as `paddlemem check` would. Call it after the block."""
        __tracebackhide__ = True
        if not no_leak and max_peak is None and max_device_peak is None:
            raise PaddlememError("name a condition to check: {choices}", choices="no_leak, max_peak, max_device_peak")
        holds, text = checked(self, no_leak, max_peak, max_device_peak)
        if not holds:
            raise AssertionError(text)

    def to_dataframe(self, table: str) -> Any:
        """One of the tables "suspects", "timeline" and "ops", for pandas."""
        from paddlemem.render.dataframes import TABLES

        if table not in list(TABLES):
            raise PaddlememError(
                "table must be one of {choices}, not {given!r}", choices=", ".join(TABLES), given=table
            )
        try:
            import pandas
        except ImportError:
            raise PaddlememError("to_dataframe needs pandas; get it with: pip install pandas") from None
        rows_of, types = TABLES[table]
        findings = self._analysed(self._share, chart_points=sys.maxsize) if table == "timeline" else self._findings()
        return pandas.DataFrame(list(rows_of(findings)), columns=list(types)).astype(types)

    def __str__(self) -> str:
        from paddlemem.render.terminal import render_whole

        return render_whole(self._findings(), Translator(self._lang))

    def __repr__(self) -> str:
        return f"<paddlemem.Profile {str(self.path)!r}>"

    def _ipython_display_(self) -> None:
        choose_screen("auto" if self._view == "none" else self._view).show_last(cell_output_of(self))

    def _findings(self) -> "Findings":
        if self._final:
            return self._final
        # The monitor removes the scratch folder after its last record.
        is_final = not any(folder.scratch.exists() for folder in self._folders)
        findings = self._analysed(self._share)
        self._final = findings if is_final else None
        return findings

    def _analysed(self, share: bool, **detail: int) -> "Findings":
        from paddlemem.analysis.job import analyse_job

        if not self.path.is_dir():
            raise PaddlememError("the run folder {path!r} is gone", path=str(self.path))
        return analyse_job(self._runs(), share, **detail)

    def _runs(self) -> list[Run]:
        return [read_run(folder) for folder in self._folders]


def open_profile(path: str | os.PathLike[str], lang: str | None = None, share: bool = False) -> Profile:
    """Opens a run folder, or a folder that holds one for each machine of a job."""
    from paddlemem.analysis.job import why_not_one_job

    if not isinstance(path, str | os.PathLike):
        raise PaddlememError("a run folder is given as a path, not as {kind}", kind=type(path).__name__)
    folders = RunFolder.open_inside(path)
    starts_s = [folder.manifest.started_unix_s for folder in folders]
    is_joined = bool(folders) and all(folder.manifest.machine for folder in folders)
    if not is_joined and (len(folders) < 2 or max(starts_s) - min(starts_s) > _ONE_JOB_STARTS_WITHIN_S):
        return Profile([RunFolder.open(path)], lang=lang, share=share)
    if reason := why_not_one_job([read_run(folder) for folder in folders]):
        shown, inner = os.fspath(path), str(folders[-1].path)
        raise PaddlememError(
            "{path!r} is not a paddlemem run folder, and {reason}; try one like {inner!r}",
            path=shown,
            reason=reason,
            inner=inner,
        )
    return Profile(folders, lang=lang, share=share)


def open_when_written(path: Path) -> Profile:
    """A kernel can be back before the monitor has finished with the one that died."""
    folder, deadline = RunFolder.open(path), time.monotonic() + _LAST_WRITE_S
    while folder.scratch.exists() and is_gone(folder.manifest.owner) and time.monotonic() < deadline:
        time.sleep(0.1)
    return Profile([folder])


# What follows are not methods, since those are public for good.


def death_notice(profile: Profile) -> str | None:
    ending = profile.to_dict()["ending"]
    if not ending or ending["cause"] == "none":
        return None
    say = Translator(profile._lang)
    return say("The last profiled run of this notebook died: {why} %paddlemem last shows it.", why=ending["summary"])


def cell_output_of(profile: Profile) -> Rendered:
    from paddlemem.render.cell_output import render_cell_output

    folders = profile._folders
    report = folders[0].report_label(profile._share) if len(folders) == 1 else None
    return render_cell_output(profile._findings(), profile._lang, report)


def with_fit(profile: Profile, size: int | str) -> Profile:
    folders = [replace(each, manifest=replace(each.manifest, fit_bytes=parse_size(size))) for each in profile._folders]
    return Profile(folders, profile._view, profile._lang, profile._share)


def save_trace(profile: Profile, path: str) -> Path:
    from paddlemem.render.trace import render_trace

    findings = profile._analysed(profile._share, chart_points=sys.maxsize)
    return save_page(path, lambda: render_trace(findings, Translator(profile._lang)))


def save_for_visualdl(profile: Profile, logdir: str) -> str:
    from paddlemem.render.visualdl_log import VisualDLLog

    require_visualdl(logdir)
    findings = profile._analysed(profile._share, chart_points=sys.maxsize)
    try:
        with contextlib.closing(VisualDLLog(os.path.expanduser(logdir), profile.path.name)) as log:
            log.add(findings)
    except OSError as error:
        raise PaddlememError("cannot write {path!r}: {cause}", path=logdir, cause=cause_of(error)) from None
    return log.folder


def bug_report_of(profile: Profile) -> str:
    from paddlemem.render.bug_report import render_bug_report

    return render_bug_report(findings_of(profile, share=True), Translator(profile._lang))


def findings_of(profile: Profile, share: bool) -> "Findings":
    return profile._findings() if share == profile._share else profile._analysed(share)


def is_shared(profile: Profile) -> bool:
    return profile._share


def language_of(profile: Profile) -> str:
    return profile._lang


def checked(
    profile: Profile, no_leak: bool, max_peak: int | str | None, max_device_peak: int | str | None
) -> tuple[bool, str]:
    from paddlemem.render.check import Conditions, check

    peak_bytes, device_bytes = (None if size is None else parse_size(size) for size in (max_peak, max_device_peak))
    if not (no_leak or peak_bytes or device_bytes):
        raise PaddlememError("name a condition to check: {choices}", choices="--no-leak, --max-peak, --max-device-peak")
    return check(profile._findings(), Conditions(no_leak, peak_bytes, device_bytes), Translator(profile._lang))
