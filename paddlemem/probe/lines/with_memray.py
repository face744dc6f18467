"""memray, which sees native allocations too, and writes each one's birth and death to the capture."""

from collections.abc import Callable
from pathlib import Path

from paddlemem.probe import stacks
from paddlemem.probe.lines import rivals, tracker
from paddlemem.probe.lines.resizing import resizes_in_place
from paddlemem.probe.patches import Patches
from paddlemem.run.capture import TracerName
from paddlemem.run.code import UserCode


class MemrayTracer:
    name: TracerName = "memray"
    wants_mark = False

    def __init__(self, with_native_frames: bool) -> None:
        self._with_native_frames = with_native_frames
        self._capture: Path | None = None

    def install(self, patches: Patches, make_way: Callable[[], None], close: Callable[[], None]) -> None:
        rivals.install(patches, make_way, close)

    def is_rival_on(self) -> bool:
        return tracker.is_another_profiler_on()

    def start(self, capture: Path, code: UserCode) -> str | None:
        if resizes_in_place(code):
            return "resizes_in_place"
        with tracker.switch_lock:
            if stacks.any_thread_walks_libraries():
                return "other_profiler"
            tracker.start(capture, self._with_native_frames)
        self._capture = capture
        return None

    def mark(self, is_after_span: bool) -> None:
        """memray keeps its own clock."""

    @property
    def size_bytes(self) -> int:
        try:
            return self._capture.stat().st_size if self._capture else 0
        except OSError:
            return 0

    def stop(self) -> None:
        tracker.stop()
