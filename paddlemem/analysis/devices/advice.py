"""From a run's op windows to the peaks that are shown and the advice that they support."""

from collections.abc import Iterator, Sequence

from paddlemem.analysis import thresholds
from paddlemem.analysis.devices.batch import largest_batch
from paddlemem.analysis.devices.fit import Traced
from paddlemem.analysis.devices.peak import step_peak, windows_to_show
from paddlemem.analysis.devices.recompute import recompute_advice
from paddlemem.analysis.devices.replay import Replay, Replays
from paddlemem.analysis.devices.usage import Device
from paddlemem.analysis.findings import Advice, BatchAdvice, NoGradAdvice, StepPeak
from paddlemem.core.run.reader import ProcessLog, Run


def peaks_and_advice(
    run: Run, devices: Sequence[Device], device_grows: bool, known: Replays
) -> tuple[tuple[StepPeak, ...], tuple[Advice, ...], Traced | None]:
    """Of the fullest process, since ranks are alike; of its devices, or else of its tensors in RAM."""
    replays = [(log, known.of(log.pid, window)) for log in run.processes for window in log.op_windows]
    # A step that failed before it reached the device says nothing about RAM either.
    in_ram = [pair for pair in replays if pair[1].window.is_whole or not devices]
    replays = [pair for pair in replays if pair[1].window.place != "cpu"] or in_ram
    if not replays:
        return (), (), None
    log, _ = max(replays, key=lambda pair: pair[1].peak_bytes)
    places: dict[str, list[Replay]] = {}
    for replay in sorted((replay for its_log, replay in replays if its_log is log), key=lambda r: -r.peak_bytes):
        places.setdefault(replay.window.place, []).append(replay)
    peaks, advice, traced = list[StepPeak](), list[Advice](), None
    for place, its_own in places.items():
        users = [(d, user) for d in devices for user in d.users if user.log is log and user.place == place]
        shown, highest_bytes = windows_to_show(its_own), users[0][1].highest_bytes() if users else None
        rank = log.rank.rank if log.rank else None
        peaks += [step_peak(replay, rank, highest_bytes if replay is shown[0] else None) for replay in shown]
        if len(peaks) == len(shown):
            # A batch cannot be fitted to a peak that was not traced, or to one that keeps rising.
            is_the_peak = not peaks[0].higher_bytes and not device_grows
            capacity_bytes = users[0][0].capacity_bytes(users[0][1]) if users else None
            no_grad = next(_no_grad_advice(log, its_own), None)
            advice += filter(None, [no_grad])
            advice += _step_advice(shown[-1], capacity_bytes if is_the_peak and len(shown) == 1 else None)
            # A step that failed above every whole one has outgrown them.
            step = shown[-1] if shown[0].window.is_whole or shown[0].window.is_evaluation else shown[0]
            step = shown[-1] if step.window.batch == shown[-1].window.batch else step
            evaluation = next((each for each in its_own if each.window.is_evaluation and each is not step), None)
            context_bytes = (users[0][0].use().context_bytes or 0) if users else 0
            traced = Traced(step, evaluation, no_grad, capacity_bytes, context_bytes, is_the_peak)
    return tuple(peaks), tuple(advice), traced


def _step_advice(replay: Replay, capacity_bytes: int | None) -> Iterator[Advice]:
    window = replay.window
    if not window.is_whole or window.obstacle:
        return
    if capacity_bytes and window.batch and (largest := largest_batch(replay, window.batch, capacity_bytes)):
        yield BatchAdvice(window.place, window.batch, largest, capacity_bytes)
    if advice := replay.once(recompute_advice):
        yield advice


def _no_grad_advice(log: ProcessLog, replays: Sequence[Replay]) -> Iterator[NoGradAdvice]:
    unused = {graph.start_s for graph in log.unused_graphs}
    for replay in [replay for replay in replays if replay.window.start_s in unused][:1]:
        kept = [block for block in replay.at_peak if replay.use(block) == "activations"]
        kept_bytes = sum(replay.window.blocks[block].size_bytes for block in kept)
        if kept_bytes >= thresholds.ADVICE_BYTES:
            call = replay.window.model_stack
            line = None if call is None else replay.window.frames[replay.window.stacks[call][-1]]
            yield NoGradAdvice(replay.window.place, kept_bytes, line)
