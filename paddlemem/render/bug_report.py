"""The text of a bug report on a native leak, in Markdown.

It is meant to be posted in public, so it is made of a few allowed things: numbers, versions, the names of Paddle's
Python functions, and the functions of installed native libraries. Nothing else of a run gets in.
"""

import itertools
from collections.abc import Iterator

from paddlemem.analysis.findings import Findings, Suspect
from paddlemem.core.errors import PaddlememError
from paddlemem.core.i18n import Translator
from paddlemem.core.leak_kinds.predictors import NEW_PREDICTORS
from paddlemem.render.terminal import join_blocks
from paddlemem.render.words import units
from paddlemem.render.words.names import memory_name, verdict_name
from paddlemem.render.words.native import allocating_frame, native_line, op_in
from paddlemem.render.words.rates import rate_of

_VERSIONS = {"paddle": "PaddlePaddle", "python": "Python", "system": "OS", "paddlemem": "paddlemem", "memray": "memray"}


def render_bug_report(findings: Findings, say: Translator) -> str:
    suspect = _native_suspect(findings)
    frames, rate = suspect.native_frames, rate_of(suspect.amount, say)
    function, memory = native_line(allocating_frame(frames), say), memory_name(suspect.memory, say)
    counted = say("Requests") if findings.is_by_request else say("Steps")
    facts = {
        say("Verdict"): verdict_name(findings.verdict, say),
        say("Growth"): say.commas([rate, say("{size} in all", size=units.size(suspect.amount.grown_bytes))]),
        say("Duration"): units.duration(findings.duration_s, say),
        counted: findings.steps and f"{findings.steps:,}",
        say("Op"): op_in(frames),
        **{label: findings.versions.get(key) for key, label in _VERSIONS.items()},
        "GPU": say.commas(device.gpu.name for device in findings.devices if device.gpu),
    }
    is_per_predictor = suspect.holder is not None and suspect.holder.category == NEW_PREDICTORS.name
    return join_blocks(
        "# " + say("Memory leak of {rate} in {library}", rate=rate, library=frames[-1].library),
        say.join(
            say("Use of {memory} keeps rising, and no Python object holds the growth.", memory=memory),
            say("The blocks that stay are allocated by `{function}`.", function=function),
            say("{count} Predictors were made meanwhile.", count=f"{suspect.items:,}") if is_per_predictor else None,
        ),
        "\n".join("- " + say("{label}: {value}", label=label, value=value) for label, value in facts.items() if value),
        "## " + say("Stack, outermost first"),
        "\n".join(f"    {line}" for line, _ in itertools.groupby(_stack_lines(suspect, say))),
        "## " + say("To reproduce"),
        say("(Add the smallest script that shows it. paddlemem has left your code, paths and data out of this text.)"),
    )


def _native_suspect(findings: Findings) -> Suspect:
    native = [suspect for suspect in findings.suspects if suspect.native_frames]
    if installed := [suspect for suspect in native if suspect.native_frames[-1].is_installed]:
        return installed[0]
    if native:
        raise PaddlememError("the native leak of this run is not in an installed library, so there is nobody to tell")
    raise PaddlememError("this run shows no leak in a native library, so there is no bug to report")


def _stack_lines(suspect: Suspect, say: Translator) -> Iterator[str]:
    left_out = say("(application code)")
    for frame in suspect.stack or ():
        is_paddles = not frame.is_user_code and frame.file.startswith("paddle/") and frame.file.endswith(".py")
        yield f"{frame.function} ({frame.file}:{frame.line})" if is_paddles else left_out
    for native in suspect.native_frames:
        yield native_line(native, say) if native.is_installed else left_out
