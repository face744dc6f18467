"""The functions of the `paddlemem` package."""

import inspect
import os
from collections.abc import Callable
from types import TracebackType
from typing import ParamSpec

from paddlemem.core.errors import PaddlememError
from paddlemem.core.options import Options, choose_language
from paddlemem.session.diff import Diff
from paddlemem.session.in_process import InProcessSession
from paddlemem.session.log_diagnosis import LogDiagnosis
from paddlemem.session.profile import Profile, open_profile

P = ParamSpec("P")


class _Profiling:
    def __init__(self, options: Options) -> None:
        self._options = options

    def __enter__(self) -> Profile:
        self._session = InProcessSession(self._options, "profile")
        self._session.start()
        return self._session.profile

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._session.stop(error)


def _profile_with(options_from: Callable[P, Options]) -> Callable[P, _Profiling]:
    """Gives `profile` the signature of `Options`, for type checkers and for `help()`."""
    signature = inspect.signature(options_from).replace(return_annotation=_Profiling)

    def profile(*args: P.args, **kwargs: P.kwargs) -> _Profiling:
        """Profiles a `with` block, and gives its `Profile`. The options are those of `%%paddlemem`.

        Raises PaddlememError for a bad option, before the block runs.
        """
        signature.bind(*args, **kwargs)  # so that the TypeError for a wrong keyword names no private class
        return _Profiling(options_from(*args, **kwargs))

    vars(profile)["__signature__"], profile.__qualname__ = signature, "profile"
    return profile


profile = _profile_with(Options)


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
