"""What a window needs of whichever library traces allocations."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from paddlemem.core.run.capture import TracerName
from paddlemem.probe.patches import Patches


class Tracer(Protocol):
    name: TracerName

    def install(self, patches: Patches, stop_tracing: Callable[[], None], close: Callable[[], None]) -> None:
        """Before another tool starts, `stop_tracing` ends tracing for good, or `close` ends this window."""

    def is_other_profiler_on(self) -> bool: ...

    def start(self, capture: Path, with_native_frames: bool) -> str | None:
        """Returns the reason, as a note's name, if this process cannot be traced."""

    @property
    def wants_mark(self) -> bool: ...

    def mark(self, is_after_span: bool) -> None:
        """A step, an evaluation or a checkpoint has just ended, or the loop has none."""

    @property
    def size_bytes(self) -> int: ...

    def stop(self) -> None: ...
