"""How much memory each process may come to hold, as the watcher tells a probe that guards its run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Room:
    limit_bytes: int
    ceilings_bytes: dict[str, int]  # by pid: its anonymous memory, and all that is still available
    device_bytes: int | None
