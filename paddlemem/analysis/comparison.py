"""Two runs side by side. Nothing is matched by file or line number, since a fix moves those."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from paddlemem.analysis import thresholds
from paddlemem.analysis.findings import LINES_OF, Findings, Line, LineKind, Panel, StepPeak, Suspect, Timeline
from paddlemem.core.floor import interpolate
from paddlemem.core.run.records import Frame
from paddlemem.core.thresholds import NEGLIGIBLE_BYTES, RESIDENT_NOISE_BYTES

K = TypeVar("K", bound=Hashable)

Outcome = Literal["fixed", "leak", "unproven", "stable"]
Change = Literal["gone", "new", "stayed", "unproven"]
# Why the later run could have missed a suspect of the earlier one.
Caveat = Literal["no_verdict", "cut_off", "unnamed", "no_phase", "too_short"]


@dataclass(frozen=True)
class SuspectChange:
    change: Change
    before: Suspect | None
    after: Suspect | None
    caveat: Caveat | None = None


@dataclass(frozen=True)
class SizeChange(Generic[K]):
    key: K
    before_bytes: int
    after_bytes: int

    @property
    def change_bytes(self) -> int:
        return self.after_bytes - self.before_bytes


@dataclass(frozen=True)
class StepChange:
    """What is alive at a traced step's peak. Layers and ops are those that changed, the most first."""

    peak: SizeChange[str]  # by its place
    parts: tuple[SizeChange[str], ...]
    layers: tuple[SizeChange[str], ...]
    ops: tuple[SizeChange[tuple[str, str, str | None]], ...]  # by name, phase and layer
    is_like_for_like: bool  # both were measured in the same way


@dataclass(frozen=True)
class Comparison:
    before: Findings
    after: Findings
    folders: tuple[str, str]  # their names, since the runs themselves often share one
    outcome: Outcome
    caveats: tuple[Caveat, ...]
    suspects: tuple[SuspectChange, ...]
    peaks: tuple[SizeChange[str], ...]  # of "host", and of each device that both used
    heap: SizeChange[str] | None  # its peak, which other programs do not move as they do PSS
    steps: tuple[StepChange, ...]
    overlay: Timeline

    @property
    def computed_names(self) -> frozenset[str]:
        return self.before.computed_names | self.after.computed_names


def compare(before: Findings, after: Findings, folders: tuple[str, str]) -> Comparison:
    suspects = tuple(_suspect_changes(before, after))
    peaks = [{"host": run.peak_bytes, **{d.place: d.highest_bytes for d in run.devices}} for run in (before, after)]
    heaps = (_heap_peak_bytes(before), _heap_peak_bytes(after))
    steps = [{peak.place: peak for peak in run.step_peaks} for run in (before, after)]
    caveats = tuple(
        dict.fromkeys(caveat for caveat in (_caveat(before, after, None), *(c.caveat for c in suspects)) if caveat)
    )
    return Comparison(
        before,
        after,
        folders,
        _outcome(before, after, caveats),
        caveats,
        suspects,
        tuple(SizeChange(key, old, new) for key, old in peaks[0].items() if old and (new := peaks[1].get(key))),
        SizeChange("heap", *heaps) if all(heaps) else None,
        tuple(_step_change(peak, steps[1][place]) for place, peak in steps[0].items() if place in steps[1]),
        _overlay(before, after),
    )


def _outcome(before: Findings, after: Findings, caveats: Sequence[Caveat]) -> Outcome:
    if after.verdict == "leak":
        return "leak"
    if caveats:
        return "unproven"
    return "fixed" if before.verdict == "leak" else "stable"


def _suspect_changes(before: Findings, after: Findings) -> Iterator[SuspectChange]:
    # A bound is a fix only if it made the run stable.
    growing = (*after.suspects, *(after.bounded if after.verdict != "stable" else ()))
    pairs = [(_likeness(a, b), i, j) for i, a in enumerate(before.suspects) for j, b in enumerate(growing)]
    matches: dict[int, int] = {}
    for likeness, i, j in sorted(pairs, key=lambda pair: -pair[0]):
        if likeness and i not in matches and j not in matches.values():
            matches[i] = j
    new = [suspect for j, suspect in enumerate(after.suspects) if j not in matches.values()]
    for i, suspect in enumerate(before.suspects):
        if i in matches:
            yield SuspectChange("stayed", suspect, growing[matches[i]])
        elif caveat := _caveat(before, after, suspect) or ("unnamed" if _may_hide(after, new, suspect) else None):
            yield SuspectChange("unproven", suspect, None, caveat)
        else:
            yield SuspectChange("gone", suspect, None)
    yield from (SuspectChange("new", None, suspect) for suspect in new)


def _likeness(old: Suspect, new: Suspect) -> int:
    """0 for two leaks. One line may allocate for two holders, so that alone counts only within a kind of holder."""
    is_same_holder = bool(old.holder and new.holder and old.holder.path and old.holder.path == new.holder.path)
    is_made_alike = _is_same_statement(old.allocated_at, new.allocated_at)
    if old.holder and new.holder and not is_same_holder:
        is_made_alike &= (old.holder.category, old.holder.content) == (new.holder.category, new.holder.content)
    likeness = 8 * is_same_holder + 4 * _is_same_statement(old.kept_at, new.kept_at) + 2 * is_made_alike
    is_same_place = (old.memory, old.process) == (new.memory, new.process)
    return likeness + is_same_place if likeness or not (_identifiers(old) or _identifiers(new)) else 0


def _is_same_statement(old: Frame | None, new: Frame | None) -> bool:
    texts = ["".join(frame.source.split()) for frame in (old, new) if frame and frame.source]
    return len(texts) == 2 and texts[0] == texts[1]


def _identifiers(suspect: Suspect) -> set[str]:
    """What it can be known again by."""
    line = suspect.allocated_at
    identifiers = {"holder": suspect.holder and suspect.holder.path, "line": line and line.source}
    return {name for name, value in identifiers.items() if value}


def _may_hide(after: Findings, new: Sequence[Suspect], old: Suspect) -> bool:
    """Whether enough still grows, under no name that could be compared with its own."""
    unnamed = [each.amount for each in new if each.memory == old.memory and not _identifiers(each) & _identifiers(old)]
    unnamed += [each.amount for each in after.remainders if each.memory == old.memory and each.kind != "overhead"]
    if old.amount.bytes_per_step and all(amount.bytes_per_step for amount in unnamed):
        share = sum(amount.bytes_per_step or 0 for amount in unnamed) / old.amount.bytes_per_step
    else:
        share = sum(amount.bytes_per_s for amount in unnamed) / max(old.amount.bytes_per_s, 1)
    return share >= thresholds.STILL_THERE_SHARE


def _caveat(before: Findings, after: Findings, suspect: Suspect | None) -> Caveat | None:
    """For one suspect, or for the earlier run's growth as a whole."""
    if after.was_cut_off and after.verdict != "leak":
        return "cut_off"
    if after.verdict not in ("stable", "leak") or after.ending is None:
        return "no_verdict"
    if not (growth := suspect or before.rise):
        return None
    if growth.phase in ("evaluation", "checkpoint") and growth.phase not in {total.phase for total in after.phases}:
        return "no_phase"
    amount = growth.amount
    if amount.bytes_per_step and after.steps and before.rise:
        expected_bytes = amount.bytes_per_step * (after.steps - before.rise.from_step)
    else:
        began_s = max(before.duration_s - amount.grown_bytes / max(amount.bytes_per_s, 1), 0)
        expected_bytes = amount.bytes_per_s * (after.duration_s - began_s / 2)
    needed_bytes = min(amount.grown_bytes / 2, thresholds.WOULD_SHOW_BYTES)
    if suspect is None:
        visible_bytes = 2 * RESIDENT_NOISE_BYTES if after.has_note("watched") else NEGLIGIBLE_BYTES
        needed_bytes = max(needed_bytes, visible_bytes)
    return "too_short" if expected_bytes < needed_bytes else None


def _heap_peak_bytes(run: Findings) -> int:
    lines = (panel.largest("heap") for panel in run.timeline.panels)
    return max((max(line.values_bytes) for line in lines if line), default=0)


def _step_change(before: StepPeak, after: StepPeak) -> StepChange:
    def changes(sizes_of: Callable[[StepPeak], Iterator[tuple[K, int]]]) -> tuple[SizeChange[K], ...]:
        old, new = Counter[K](), Counter[K]()
        for sums, peak in ((old, before), (new, after)):
            for key, size_bytes in sizes_of(peak):
                sums[key] += size_bytes
        changed = (SizeChange(key, old[key], new[key]) for key in {**old, **new} if old[key] != new[key])
        return tuple(sorted(changed, key=lambda change: -abs(change.change_bytes)))

    ways = {(bool(peak.obstacle), peak.is_whole, peak.is_evaluation) for peak in (before, after)}
    return StepChange(
        SizeChange(before.place, before.peak_bytes, after.peak_bytes),
        tuple(SizeChange(use, size_bytes, after.parts[use]) for use, size_bytes in before.parts.items()),
        changes(lambda peak: ((layer, size_bytes) for layer, _, size_bytes in peak.layers if layer)),
        changes(lambda peak: (((op.name, str(op.phase), op.layer), op.at_peak_bytes) for op in peak.ops)),
        len(ways) == 1,
    )


def _overlay(before: Findings, after: Findings) -> Timeline:
    """By step if both have steps, else by time."""
    is_by_step = all(len(run.timeline.step_ends) > 1 for run in (before, after))
    lines: dict[tuple[str | None, str | None], list[Line]] = {(None, None): []}
    runs: dict[LineKind, Findings] = {"before": before, "after": after}
    for kind, run in runs.items():
        for panel in run.timeline.panels:
            line = panel.largest(*LINES_OF["device" if panel.device else "host"])
            if line and (points := _by_step(line, run.timeline) if is_by_step else _points(line)):
                xs, values_bytes = zip(*points, strict=True)
                lines.setdefault((panel.device, panel.machine), []).append(Line(kind, None, xs, values_bytes))
    panels = [Panel(device, tuple(its), None, machine) for (device, machine), its in lines.items() if its]
    return Timeline(tuple(panels) or (Panel(None, (), None),), 0.0, is_by_step=is_by_step)


def _points(line: Line) -> list[tuple[float, int]]:
    return list(zip(line.times_s, line.values_bytes, strict=True))


def _by_step(line: Line, timeline: Timeline) -> list[tuple[float, int]]:
    times_s, steps = zip(*timeline.step_ends, strict=True)
    return [
        (interpolate(times_s, steps, at_s), size) for at_s, size in _points(line) if times_s[0] <= at_s <= times_s[-1]
    ]
