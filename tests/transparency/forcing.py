"""Imported by a program, this makes every probe work as often as it can. Without paddlemem it does nothing."""

import sys
from time import sleep

_GAP_S = 0.1
_MOST_KEPT = 10_000


def _force():
    from paddlemem.probe import between_steps, snapshot_schedule
    from paddlemem.probe.allocations import schedule
    from paddlemem.probe.graph_schedule import GraphSchedule
    from paddlemem.probe.paddle.ops.schedule import OpSchedule
    from paddlemem.probe.watch.schedule import WatchSchedule

    def has_rested(windows, now, *_):
        return not windows._openings_s or now.busy_s >= windows._closed_s + _GAP_S

    def grant(snapshots, now, _level_bytes, spent_s, *_):
        """They may take a third of the time."""
        busy_s = now.since(snapshots._origin).busy_s
        return busy_s >= snapshots._taken_s + _GAP_S / 2 and spent_s <= 2 + busy_s / 2

    schedule._WINDOW_S, schedule._WINDOW_STEPS = 3 * _GAP_S, 2
    schedule.Schedule.wants_window_between_steps = has_rested
    # The op tracer takes the steps that memray leaves.
    schedule.Schedule.wants_window_at_step = lambda windows, now: now.steps % 4 == 3 and has_rested(windows, now)
    snapshot_schedule.SnapshotSchedule.grant = grant
    between_steps._LOOP_S, between_steps._LONGEST_EARLY_TICK_S, between_steps._STEADY_TICK_S = 0.0, 0.02, 0.02
    GraphSchedule.is_due = lambda _self, _busy_s: True
    OpSchedule.takes_step = lambda _self: True
    WatchSchedule.is_open = lambda _self, spent_s, now: spent_s <= 2 + now.busy_s / 8
    WatchSchedule.is_due = lambda *_: True


def rounds(kept, least=2):
    """Yields, and makes the list grow, until memray has had that many windows and the list has been watched."""
    probe, windows, was_open, was_watched = _probe(), 0, False, False
    while windows < least or (probe and not was_watched):
        kept.append(bytearray(2**13) if len(kept) < _MOST_KEPT else None)
        yield
        assert not probe or probe.state.windows._boundary.is_on, "tracing has failed"
        assert not probe or probe._reading_boundary.is_on, "the probe has failed"
        sleep(0.002)
        is_open = probe.state.windows.is_open if probe else not was_open
        windows, was_open = windows + (was_open and not is_open), is_open
        watches = list(probe.state.stores._watches.values()) if probe else []
        was_watched = was_watched or any(watch.holder.path == "kept" for watch in watches)
    if probe:
        probe.state.journal.flush()  # the program may be killed next


def same_each_round(kept, work):
    """Prints each different result of `work`, which is called before, during and after each probe's work."""
    print(*dict.fromkeys(repr(work()) for _ in rounds(kept)), sep="\n", flush=True)


def _probe():
    module = sys.modules.get("paddlemem.probe.probe")
    return module and module.Probe.active


if _probe():
    _force()
