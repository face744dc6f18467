"""The functions of the `paddlemem` package."""

import os
from types import TracebackType

from paddlemem.diff_result import Diff
from paddlemem.errors import PaddlememError
from paddlemem.in_process import InProcessSession
from paddlemem.log_result import LogDiagnosis
from paddlemem.options import Options, choose_language
from paddlemem.result import Profile, open_profile


class _Profiling:
    def __init__(self, options: Options) -> None:
        self._options = options

    def __enter__(self) -> Profile:
        self._session = InProcessSession(self._options, "profile")
        self._session.start()
        return self._session.profile

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._session.stop(error)


def profile(
    output: str | os.PathLike[str] | None = None,
    *,
    name: str | None = None,
    limit: int | str | None = None,
    view: str = "auto",
    lang: str | None = None,
    lines: bool = True,
    holders: bool = True,
    ops: bool = True,
    tail: bool = True,
    guard: bool = False,
    native: bool = False,
    keep_captures: bool = False,
    join: bool = False,
    share: bool = False,
) -> _Profiling:
    """Profiles a `with` block, and gives its `Profile`. The options are those of `%%paddlemem`.

    Raises PaddlememError for a bad option, before the block runs.
    """
    return _Profiling(Options(**locals()))


def diagnose(log: str | os.PathLike[str], *, lang: str | None = None) -> LogDiagnosis:
    """Explains a crash from its log. A `str` is the log's text; a `Path` is a log file or a launcher's log folder."""
    from paddlemem.crashlog.diagnose import diagnose_text
    from paddlemem.crashlog.files import diagnose_path

    language = choose_language(lang)
    if not isinstance(log, str | os.PathLike):
        raise PaddlememError("diagnose takes a log's text or a Path, not {kind}", kind=type(log).__name__)
    if isinstance(log, str) and "\n" not in log and os.path.isfile(log):
        raise PaddlememError(
            "{path!r} is a file's name, and a str is taken as the log itself; pass Path({path!r})", path=log
        )
    return LogDiagnosis(diagnose_text(log) if isinstance(log, str) else diagnose_path(log), language)


def load(path: str | os.PathLike[str], *, lang: str | None = None) -> Profile:
    """Opens a run folder, or a folder with one for each machine of a job. Raises PaddlememError if it is none."""
    return open_profile(path, lang)


def diff(
    before: Profile | str | os.PathLike[str], after: Profile | str | os.PathLike[str], *, lang: str | None = None
) -> Diff:
    """Compares two runs, each given as a `Profile` or a run folder."""
    old, new = (run if isinstance(run, Profile) else open_profile(run) for run in (before, after))
    return Diff(old, new, lang)
