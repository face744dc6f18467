"""The changes that would lower a run's peak, ranked, and whether each would then fit."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from paddlemem.analysis import thresholds
from paddlemem.analysis.devices import what_if
from paddlemem.analysis.devices.batch import blocks_that_scale, largest_batch
from paddlemem.analysis.devices.recompute import recompute_advice
from paddlemem.analysis.devices.replay import Replay
from paddlemem.analysis.findings import Change, Fit, NoGradAdvice
from paddlemem.core.run.reader import Run
from paddlemem.core.run.thinning import total_pss_bytes

# These leave the training's result as it is, so they come first among those that fit.
_SAME_RESULT = ("no_grad", "workers", "recompute", "batch")
_RATIO_OF_TWO_STATES = 1.5


@dataclass(frozen=True)
class Traced:
    """What is known of the place with the highest peak."""

    step: Replay
    evaluation: Replay | None  # the highest
    no_grad: NoGradAdvice | None
    capacity_bytes: int | None  # what Paddle could reserve on a device
    context_bytes: int
    is_the_peak: bool  # the run never went higher, and does not leak


@dataclass(frozen=True)
class _Room:
    """For tensors."""

    size_bytes: int | None
    margin: float
    is_sure: bool
    hoped_bytes: int = 0  # beyond the size: what may go when the tensors do

    def holds(self, peak_bytes: int, is_sure: bool = True) -> bool | None:
        if self.size_bytes is None:
            return None
        if peak_bytes > self.size_bytes + self.hoped_bytes:
            return False
        return True if is_sure and self.is_sure and self.margin * peak_bytes <= self.size_bytes else None


def fit_of(run: Run, traced: Traced, failed_bytes: int | None, failed_on_weights: bool = False) -> Fit:
    """`failed_bytes` is given if memory ran out: the size of the request, or 0."""
    step, window = traced.step, traced.step.window
    target_bytes, room = _room(run, traced)
    evaluation_bytes = traced.evaluation.peak_bytes if traced.evaluation else 0
    before_bytes = max(step.once(what_if.as_it_is), evaluation_bytes)
    parameters_bytes, state_bytes = what_if.labelled_bytes(step, "parameters"), what_if.state_bytes(step)
    fixed_bytes = parameters_bytes + what_if.gradient_bytes(step) + state_bytes
    fixed_bytes = parameters_bytes if window.is_evaluation else fixed_bytes
    has_failed_here = failed_bytes is not None and run.manifest.fit_bytes is None
    is_hopeless = room.size_bytes is not None and fixed_bytes > room.size_bytes + room.hoped_bytes
    is_hopeless |= has_failed_here and failed_on_weights
    if has_failed_here:  # so what it had before was too much, whatever the figures say
        room = replace(room, margin=max(room.margin, thresholds.FIT_MARGIN * (room.size_bytes or 0) / before_bytes))
    if window.is_whole and not window.obstacle:
        changes = list(_of_whole_step(traced, room, before_bytes, is_hopeless))
    else:
        changes = [] if is_hopeless else list(_of_unfinished_step(step, room, fixed_bytes, failed_bytes))
    changes += _fewer_workers(run, window.place, target_bytes)
    least = 1 - thresholds.WORTH_CHANGING_SHARE
    changes = [each for each in changes if each.peak_bytes is None or each.peak_bytes <= least * each.before_bytes]
    return Fit(
        place=window.place,
        changes=tuple(sorted(changes, key=_rank)),
        gaps=tuple(_gaps(traced)),
        target_bytes=target_bytes,
        fits=False if has_failed_here else room.holds(before_bytes, window.is_whole and not window.obstacle),
        fixed_bytes=fixed_bytes,
        is_hopeless=is_hopeless,
        is_pressing=failed_bytes is not None or run.manifest.fit_bytes is not None,
        suite=window.suite,
        model=window.model,
        is_static=_is_static(step),
        is_for_failure=has_failed_here,
        batch=window.batch,
        rest_bytes=_resting_bytes(run) if window.place == "cpu" else 0,
        has_batch_norm=any("batch_norm" in op.name for op in window.ops),
    )


def _room(run: Run, traced: Traced) -> tuple[int | None, _Room]:
    """The memory to fit in, and what that leaves for tensors."""
    step, asked_bytes = traced.step, run.manifest.fit_bytes
    if step.window.place == "cpu":
        target_bytes = asked_bytes or (run.samples[-1].limit_bytes if run.samples else None)
        tensors_bytes = max(step.peak_bytes, traced.evaluation.peak_bytes if traced.evaluation else 0)
        rest_bytes = max(max(map(total_pss_bytes, run.samples), default=0) - tensors_bytes, 0)
        # What malloc keeps free is in that rest, and is not counted on to shrink with the tensors.
        size_bytes = target_bytes and round(target_bytes - thresholds.FIT_MARGIN * rest_bytes)
        hoped_bytes = max(round(thresholds.FIT_MARGIN * rest_bytes) - _resting_bytes(run), 0)
        return target_bytes, _Room(size_bytes, thresholds.FIT_MARGIN, traced.is_the_peak, hoped_bytes)
    size_bytes = asked_bytes - traced.context_bytes if asked_bytes else traced.capacity_bytes
    # A pool needs more than is ever allocated from it. How much more was seen, unless an earlier peak made it.
    pool_ratio = (step.window.reserved_bytes or 0) / step.peak_bytes if traced.is_the_peak else 1
    margin = thresholds.FIT_MARGIN * max(pool_ratio, thresholds.LEAST_POOL_RATIO)
    return asked_bytes or size_bytes, _Room(size_bytes, margin, traced.is_the_peak)


def _resting_bytes(run: Run) -> int:
    """The RAM that was not tensors when the first traced step began."""
    first = min((window for log in run.processes for window in log.op_windows), key=lambda window: window.start_s)
    before = [sample for sample in run.samples if sample.at_s <= first.start_s] or run.samples[:1]
    return max(total_pss_bytes(before[-1]) - (first.start_bytes or 0), 0) if before else 0


def _of_whole_step(traced: Traced, room: _Room, before_bytes: int, is_hopeless: bool) -> Iterator[Change]:
    step, evaluation, window = traced.step, traced.evaluation, traced.step.window
    step_bytes, evaluation_bytes = step.once(what_if.as_it_is), evaluation.peak_bytes if evaluation else 0

    def judged(change: Change, new_step_bytes: int, new_evaluation_bytes: int = evaluation_bytes) -> Change:
        peak_bytes = max(new_step_bytes, new_evaluation_bytes)
        is_unsure = change.kind.startswith("amp") or (change.kind == "batch" and window.has_other_inputs)
        return replace(change, peak_bytes=peak_bytes, fits=room.holds(peak_bytes, not is_unsure))

    blank = Change("batch", window.place, before_bytes, None)
    if window.batch and window.batch > 1 and step.once(blocks_that_scale) and not is_hopeless:
        count, accumulation = _split(window.batch, _largest_that_fits(step, window.batch, room))
        smaller = replace(
            blank, count=count, accumulation=1 if window.is_evaluation else accumulation * len(step.batch_starts)
        )
        yield judged(smaller, what_if.with_batch(step, count / window.batch))
    if traced.no_grad and (unused := step if window.is_evaluation else evaluation):
        bare = replace(blank, kind="no_grad", line=traced.no_grad.line)
        yield judged(bare, step_bytes * (unused is not step), what_if.without_graph(unused))
    if window.is_evaluation:
        return
    if advice := step.once(recompute_advice):
        layers = tuple(name for name, _ in advice.layers)
        yield judged(replace(blank, kind="recompute", names=layers), step_bytes - advice.saved_bytes)
    if window.place != "cpu" and step.once(blocks_that_scale) and not what_if.uses_amp(step):
        yield judged(replace(blank, kind="amp_o1"), what_if.with_amp(step, halves_weights=False))
        yield judged(replace(blank, kind="amp_o2"), what_if.with_amp(step, halves_weights=True))
    state_bytes = what_if.state_bytes(step)
    if state_bytes and (trained_bytes := what_if.gradient_bytes(step)):
        has_two = state_bytes >= _RATIO_OF_TWO_STATES * trained_bytes
        left_bytes = trained_bytes if has_two else 0
        leaner = replace(blank, kind="optimizer", names=("Momentum" if has_two else "SGD",))
        yield judged(
            leaner, what_if.with_state(step, left_bytes / state_bytes), evaluation_bytes - state_bytes + left_bytes
        )


def _largest_that_fits(step: Replay, batch: int, room: _Room) -> int:
    """Under the present one, and half of that where it fits already or nothing would."""
    if room.size_bytes is None or room.holds(step.once(what_if.as_it_is)):
        return batch // 2
    fixed_bytes = what_if.with_batch(step, 0)
    largest = batch - 1
    if step.window.place != "cpu":
        largest = min(largest, largest_batch(step, batch, round(room.size_bytes / thresholds.FIT_MARGIN)) or 1)
    # The peak is convex in the batch, so the straight line between its ends is never below it.
    size_bytes = room.size_bytes + room.hoped_bytes * (room.size_bytes < room.margin * fixed_bytes)
    share = (size_bytes / room.margin - fixed_bytes) / max(step.once(what_if.as_it_is) - fixed_bytes, 1)
    return max(min(largest, int(share * batch)), 1)


def _split(batch: int, most: int) -> tuple[int, int]:
    """A smaller batch, and how many of those make the present one. It divides that, if a like size does."""
    count = next(count for count in range(most, 0, -1) if batch % count == 0)
    count = count if 2 * count > most else math.ceil(batch / math.ceil(batch / most))
    return count, round(batch / count)


def _of_unfinished_step(step: Replay, room: _Room, fixed_bytes: int, failed_bytes: int | None) -> Iterator[Change]:
    """The rest of it is taken to need as much for each layer as the part that ran."""
    window = step.window
    if window.is_whole or failed_bytes is None or not (window.batch and window.batch > 1 and room.size_bytes):
        return
    if (left_bytes := room.size_bytes - fixed_bytes) <= 0:
        return
    layers = {block.layer for block in window.blocks if block.label == "parameters"}
    done_share = len(layers & {op.layer for op in window.ops}) / len(layers) if len(layers) > 1 else 1
    lasting_bytes = sum(what_if.labelled_bytes(step, label) for label in ("parameters", "gradients", "optimizer"))
    needed_bytes = max(step.peak_bytes - lasting_bytes + failed_bytes, 1) / max(done_share, 1 / len(layers or [1]))
    most = min(int(window.batch * left_bytes / needed_bytes / thresholds.UNFINISHED_MARGIN), window.batch // 2)
    count, accumulation = _split(window.batch, max(most, 1))
    accumulation = 1 if window.is_evaluation else accumulation
    yield Change("batch", window.place, step.peak_bytes, None, count=count, accumulation=accumulation)


def _fewer_workers(run: Run, place: str, target_bytes: int | None) -> Iterator[Change]:
    fullest = max(run.samples, key=total_pss_bytes, default=None)
    groups = [group for group in fullest.groups if group.role == "worker"] if fullest else []
    if not (fullest and groups) or (count := max(group.count for group in groups)) <= 1:
        return
    # What they share with their parent stays.
    own_bytes = sum(group.private_bytes for group in groups) + (fullest.shm_bytes or 0)
    before_bytes = total_pss_bytes(fullest)
    peak_bytes = round(before_bytes - own_bytes * (1 - count // 2 / count))
    fits = _Room(target_bytes if place == "cpu" else None, thresholds.FIT_MARGIN, True).holds(peak_bytes)
    yield Change("workers", "host", before_bytes, peak_bytes, fits, count=count // 2)


def _gaps(traced: Traced) -> Iterator[str]:
    step, window = traced.step, traced.step.window
    if window.obstacle or not window.is_whole:
        yield "counter" if window.obstacle else "unfinished"
        return
    if not traced.is_the_peak:
        yield "higher"
    if not (window.batch and step.once(blocks_that_scale)):
        yield "no_batch"
    elif window.has_other_inputs:
        yield "other_inputs"
    if not window.is_evaluation and (_is_static(step) or any(op.name.startswith("to_static") for op in window.ops)):
        yield "compiled"
    elif not (window.is_evaluation or step.once(recompute_advice)):
        yield "no_recompute"
    if window.place == "cpu" and not window.is_evaluation:
        yield "amp"


def _is_static(step: Replay) -> bool:
    return not step.window.layers


def _rank(change: Change) -> tuple[bool, bool, int, float]:
    order = _SAME_RESULT.index(change.kind) if change.fits and change.kind in _SAME_RESULT else len(_SAME_RESULT)
    return change.fits is not True, change.fits is False, order, (change.peak_bytes or 0) / change.before_bytes
