"""Native stacks in words."""

import re
from collections.abc import Sequence

from paddlemem.core.i18n import Translator
from paddlemem.core.run.records import NativeFrame

# How an op shows in Paddle's C++: as called from Python, in the backward pass, and as a kernel.
_OP = re.compile(r"(?:^|::)(?:(\w+)_ad_func|(\w+GradNode)::|(\w+)Kernel$)")


def allocating_frame(frames: Sequence[NativeFrame]) -> NativeFrame:
    """The innermost library, and its innermost function that has a name."""
    library = frames[-1].library
    return next((each for each in reversed(frames) if each.function and each.library in (library, "")), frames[-1])


def op_in(frames: Sequence[NativeFrame]) -> str | None:
    matches = (_OP.search(frame.function) for frame in frames if frame.is_installed)
    return next((match[match.lastindex or 0] for match in matches if match), None)


def native_line(frame: NativeFrame, say: Translator) -> str:
    function = frame.function or say("an unnamed function")
    return say("{function} in {library}", function=function, library=frame.library) if frame.library else function


def native_advice(frames: Sequence[NativeFrame], say: Translator) -> str:
    cause = say(
        "No Python object holds it. Native code allocates it and keeps it: {function}.",
        function=native_line(allocating_frame(frames), say),
    )
    if not frames[-1].is_installed:
        return say.join(cause, say("That library is not an installed one, so look for the missing free in its source."))
    return say.join(cause, say("paddlemem report --bug writes a report for that library's makers."))
