"""The functions of the `paddlemem` package."""

import os
from types import TracebackType

from paddlemem.options import Options
from paddlemem.result import Profile, open_profile
from paddlemem.session import InProcessSession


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
    native: bool = False,
    join: bool = False,
    share: bool = False,
) -> _Profiling:
    """Profiles a `with` block, and gives its `Profile`. The options are those of `%%paddlemem`.

    Raises PaddlememError for a bad option, before the block runs.
    """
    return _Profiling(Options(output, name, limit, view, lang, lines, holders, native, join, share, ops))


def load(path: str | os.PathLike[str], *, lang: str | None = None) -> Profile:
    """Opens a run folder, or a folder with one for each machine of a job. Raises PaddlememError if it is none."""
    return open_profile(path, lang)
