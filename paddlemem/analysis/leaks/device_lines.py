"""The line that allocates what leaks on a device. memray cannot see that, but op windows can."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from paddlemem.analysis.devices.replay import Replay
from paddlemem.analysis.findings import Suspect
from paddlemem.analysis.leaks.claims import feeds
from paddlemem.analysis.leaks.shapes import Shapes
from paddlemem.analysis.leaks.traced import Stack
from paddlemem.core.thresholds import ERROR_SHARE


def with_allocating_line(suspect: Suspect, shapes: Shapes) -> Suspect:
    """Each step leaves its loop variables behind too. So a line must feed the storing one, or alone fit the growth."""
    windows = [window for window in shapes.segment.log.op_windows if window.place.endswith(shapes.series.place)]
    of_its_phase = [window for window in windows if window.is_evaluation == (suspect.phase == "evaluation")]
    for window in reversed([window for window in of_its_phase if window.is_whole and not window.obstacle]):
        survivors = _survivors(Replay(window))
        found = _feeding(survivors, suspect) or _fitting(survivors, suspect.amount.bytes_per_step)
        if found:
            stack = max(found, key=survivors.__getitem__)
            return replace(suspect, allocated_at=stack[-1], stack=stack)
    return suspect


def _survivors(replay: Replay) -> Counter[Stack]:
    survivors: Counter[Stack] = Counter()
    for number, block in enumerate(replay.window.blocks):
        if replay.died[number] == replay.end and block.label in (None, "input"):
            survivors[replay.stack(replay.maker(number))] += block.size_bytes
    del survivors[()]
    return survivors


def _feeding(survivors: Counter[Stack], suspect: Suspect) -> Sequence[Stack]:
    fed = [stack for stack in survivors if suspect.store_site and feeds(stack, suspect.store_site)]
    return _fitting(Counter({stack: survivors[stack] for stack in fed}), suspect.amount.bytes_per_step) or fed


def _fitting(survivors: Counter[Stack], step_bytes: float | None) -> Sequence[Stack]:
    slack_bytes = ERROR_SHARE * (step_bytes or 0)
    like = [stack for stack, size in survivors.items() if abs(size - (step_bytes or 0)) <= slack_bytes]
    return like if len(like) == 1 else []
