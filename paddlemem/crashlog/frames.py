"""What a Python stack tells: the user's line, and the phase of training."""

import re
from collections.abc import Sequence

from paddlemem.core.run.records import Frame, Phase, ThreadStack

_FRAME = re.compile(
    r"""File[ ]"(?P<file>[^"\n]{1,300})",[ ]line[ ](?P<line>\d{1,9}),?[ ]in[ ](?P<function>[\w<>]{1,99})
      | (?:File[ ](?P<path>[^\s:"]{1,300}):|(?P<cell>Cell[ ]In[ ]?\[\d{1,9}\]),[ ]line[ ])(?P<number>\d{1,9})
        (?:,[ ]in[ ](?:\w{1,99}\.){0,3}(?P<name>[\w<>]{1,99}))?""",
    re.VERBOSE,
)
_LIBRARY = re.compile(
    r"(?:site|dist)-packages|external-libraries|[/\\][Ll]ib[/\\](?:python|threading|multiproc)|^<frozen"
)
_PHASES: tuple[tuple[Phase, re.Pattern[str]], ...] = (
    ("evaluation", re.compile(r":(?:do_|_?run_)?(?:eval|evaluat(?:e|ion)|validat(?:e|ion))(?:_\w+)?$")),
    ("checkpoint", re.compile(r"paddle/(?:framework|static|jit)/(?:io|api)\.py:save$")),
    ("data", re.compile(r"/dataloader/")),
    ("optimizer", re.compile(r"paddle/optimizer/\w+\.py:(?:step|minimize)$")),
    ("backward", re.compile(r"paddle/.*:backward$")),
    ("program", re.compile(r"paddle/\w+/executor\.py:run$")),
    ("forward", re.compile(r"paddle/.*/layers\.py:__call__$")),
)


def frames_in(text: str) -> list[Frame]:
    """From Python's tracebacks, IPython's and faulthandler's, in the order printed."""
    frames = []
    for match in _FRAME.finditer(text):
        file, function = match["file"] or match["path"] or match["cell"], match["function"] or match["name"] or ""
        frames.append(Frame(function, file, int(match["line"] or match["number"]), None, not _LIBRARY.search(file)))
    return frames


def phase_in(frames: Sequence[Frame]) -> Phase | None:
    places = [frame.file.replace("\\", "/") + ":" + frame.function for frame in frames]
    return next((phase for phase, pattern in _PHASES if any(map(pattern.search, places))), None)


def waits_for_dead_loader(threads: Sequence[ThreadStack]) -> bool:
    """With `num_workers=0`, a dataset's exception ends only the loader's thread, and Paddle then waits for ever."""
    functions = {frame.function for thread in threads for frame in thread.frames if "dataloader_iter" in frame.file}
    return "__next__" in functions and "_thread_loop" not in functions
