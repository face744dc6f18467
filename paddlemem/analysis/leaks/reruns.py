"""Cells that leave more memory behind each time that they are run."""

import bisect
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from paddlemem.analysis.findings import Amount, Memory, Rerun, Suspect
from paddlemem.analysis.leaks.claims import likeliest_sites
from paddlemem.analysis.leaks.holders import Held, bytes_in, outermost, size_at
from paddlemem.core.run.reader import ProcessLog, Run
from paddlemem.core.run.records import CellEnded, CellMark
from paddlemem.core.thresholds import MIN_RERUNS, MINOR_SHARE, NEGLIGIBLE_BYTES, SUSPECT_SHARE

# Each re-run must leave this much, so that together they leave what is not negligible.
_RERUN_BYTES = NEGLIGIBLE_BYTES / MIN_RERUNS


@dataclass(frozen=True)
class _CellRun:
    mark: CellMark
    before: CellEnded
    after: CellEnded


def rerun_suspects(run: Run) -> list[Suspect]:
    return [
        suspect
        for log in run.processes
        for runs in _runs_by_cell(log, run.cells)
        for place in runs[-1].after.bytes_by_place
        if len(piling := _piling_up(log, runs, place)) >= MIN_RERUNS
        for suspect in _suspects(log, piling, place)
    ]


def _runs_by_cell(log: ProcessLog, marks: Sequence[CellMark]) -> list[list[_CellRun]]:
    runs: dict[str, list[_CellRun]] = defaultdict(list)
    for before, after in itertools.pairwise(log.cell_ends):
        index = bisect.bisect_right(marks, after.at_s, key=lambda mark: mark.at_s)
        if index and marks[index - 1].at_s >= before.at_s and marks[index - 1].identity:
            runs[marks[index - 1].identity].append(_CellRun(marks[index - 1], before, after))
    return list(runs.values())


def _piling_up(log: ProcessLog, runs: Sequence[_CellRun], place: str) -> list[_CellRun]:
    """The latest re-runs in a row that each left memory, which no other cell has given back."""
    piling = []
    for earlier, later in reversed(list(itertools.pairwise(runs))):
        if min(_rise(log, start, later.after, place) for start in (later.before, earlier.after)) < _RERUN_BYTES:
            break
        piling.append(later)
    return piling[::-1]


def _rise(log: ProcessLog, start: CellEnded, end: CellEnded, place: str) -> int:
    """A holder's rise counts even if the collector happened to free something else meanwhile."""
    pairs = ((size_at(sizes, start.at_s), size_at(sizes, end.at_s)) for sizes in log.holder_sizes.values())
    held = (bytes_in(after, place) - bytes_in(before, place) for before, after in pairs if before and after)
    return max([end.bytes_by_place.get(place, 0) - start.bytes_by_place.get(place, 0), *held])


def _suspects(log: ProcessLog, runs: Sequence[_CellRun], place: str) -> Iterator[Suspect]:
    left_bytes = sum(_rise(log, run.before, run.after, place) for run in runs)
    amount = Amount(left_bytes, left_bytes / max(sum(run.after.at_s - run.mark.at_s for run in runs), 1e-3), None)
    memory: Memory = "host" if place == "host" else "device"
    rerun = Rerun(runs[-1].mark.label, len(runs))
    holders = outermost([held for number in log.holders if (held := _held(log, number, runs, place, left_bytes))])
    sized = sum(held.share for held in holders)
    takers = [held for held in holders if held.has_unsized and held.holder.category != "extension"]
    # An edit may ask for more, as for a larger model. Then only an object that stays and grows is a suspect.
    was_edited = len({run.mark.digest for run in runs}) > 1
    left = 1.0
    for held in holders:
        share = held.share / max(sized, 1) + (max(1 - sized, 0) / len(takers) if held in takers else 0)
        if share >= SUSPECT_SHARE:
            left -= share
            if not held.holder.bound and not (was_edited and _was_replaced(log, held, runs)):
                yield Suspect(
                    memory,
                    log.role,
                    amount.share(share),
                    None,
                    holder=held.holder,
                    items=held.items,
                    store_site=next(iter(likeliest_sites(held.holder)), None),
                    rerun=rerun,
                )
    if not was_edited and left >= MINOR_SHARE and left * left_bytes >= _RERUN_BYTES * len(runs):
        yield Suspect(memory, log.role, amount.share(left), None, rerun=rerun)


def _was_replaced(log: ProcessLog, held: Held, runs: Sequence[_CellRun]) -> bool:
    sizes = log.holder_sizes[held.holder.number]
    seen = (size_at(sizes, end.at_s) for run in runs for end in (run.before, run.after))
    return len({size.identity for size in seen if size}) > 1


def _held(log: ProcessLog, number: int, runs: Sequence[_CellRun], place: str, left_bytes: int) -> Held | None:
    sizes = log.holder_sizes.get(number, [])
    pairs = [(size_at(sizes, run.before.at_s), size_at(sizes, run.after.at_s)) for run in runs]
    known = [(before, after) for before, after in pairs if before and after]
    risen = [bytes_in(after, place) - bytes_in(before, place) for before, after in known]
    has_unsized = all(after.unsized > before.unsized for before, after in known) and bool(known and known[-1][1].items)
    if len(known) < MIN_RERUNS or not (min(risen) > 0 or has_unsized):
        return None
    return Held(log.holders[number], known[-1][1].items, sum(risen) / len(known) * len(runs) / left_bytes, has_unsized)
