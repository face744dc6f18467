"""How much memory each process may come to hold, as the monitor tells each probe."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    limit_bytes: int
    ceilings_bytes: dict[str, int]  # by pid: its anonymous memory, and all that is still available
    device_bytes: int | None
