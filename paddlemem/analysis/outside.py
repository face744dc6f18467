"""A process that has no probe: one that is watched, a shell script, or a Python that ignores its environment."""

import bisect
from collections.abc import Sequence
from dataclasses import replace

from paddlemem.run.cards import visible_cards
from paddlemem.run.reader import ProcessLog, Run
from paddlemem.run.records import Card, CardSample, DeviceCounters, DeviceFound, Reading


def with_unprobed_root(run: Run) -> Run:
    """The watcher's samples stand in for its readings."""
    roots = [(sample.at_s, group) for sample in run.samples for group in sample.groups if group.role == "main"]
    if not roots or any(log.pid == roots[0][1].pid for log in run.processes):
        return run
    log, held = ProcessLog(roots[0][1].pid, "main", None), _held_on_cards(run)
    if run.cards:
        log.devices = {index: DeviceFound(0.0, index, "gpu", run.cards.choice) for index in held}
    for at_s, root in roots:
        sizes = {index: _latest(points, at_s) for index, points in held.items()}
        devices = tuple(DeviceCounters(index, size, size) for index, size in sizes.items() if size)
        # Private memory would fall each time that workers are forked.
        resident_bytes = root.anonymous_bytes or root.private_bytes
        log.readings.append(Reading(at_s, at_s, False, 0, None, 0, 0, resident_bytes, None, None, devices))
    return replace(run, processes=[*run.processes, log])


def unclaimed_cards(run: Run) -> list[Card]:
    """Those in use, where the driver names none of a watched run's pids, as in many containers."""
    if not (run.cards and run.manifest.watched_pid) or _held_on_cards(run):
        return []
    visible = [match.card for match in visible_cards(run.cards.cards, run.cards.choice)]
    return [card for card in visible if any(map(_may_hold_us, run.card_samples.get(card.uuid, ())))]


def _may_hold_us(sample: CardSample) -> bool:
    """A tenant that has a name is a process that can be seen from here, and so is known not to be ours."""
    is_accounted_for = sample.tenants and all(tenant.name and not tenant.is_ours for tenant in sample.tenants)
    return bool(sample.used_bytes) and not is_accounted_for


def _held_on_cards(run: Run) -> dict[int, list[tuple[float, int]]]:
    """By the card's place in the list. Other runs leave this to their probes, which know Paddle's own counters."""
    cards = run.cards.cards if run.cards and run.manifest.watched_pid else ()
    held = {
        index: [
            (sample.at_s, sum(tenant.used_bytes or 0 for tenant in sample.tenants if tenant.is_ours))
            for sample in run.card_samples.get(card.uuid, ())
            if sample.tenants is not None
        ]
        for index, card in enumerate(cards)
    }
    return {index: points for index, points in held.items() if any(size for _, size in points)}


def _latest(points: Sequence[tuple[float, int]], at_s: float) -> int:
    """A card's sample holds until the next."""
    return points[max(bisect.bisect_right(points, at_s, key=lambda point: point[0]) - 1, 0)][1]
