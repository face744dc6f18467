"""Writes the timeline as VisualDL's scalars, by step."""

import bisect
import os
import re

from paddlemem.analysis.findings import Findings

_MIB = 2**20


class VisualDLLog:
    def __init__(self, logdir: str | os.PathLike[str], run_name: str) -> None:
        """In a folder of its own, since VisualDL reads only one log in each, and the user's must stay that one."""
        from visualdl import LogWriter

        self.folder = os.path.join(logdir, "paddlemem-" + re.sub(r"[^\w.-]+", "-", run_name))
        os.makedirs(self.folder, exist_ok=True)
        self._writer = LogWriter(self.folder)
        self._last_steps: dict[str, int] = {}

    def add(self, findings: Findings) -> None:
        """The highest value of each step that is new. Seconds stand in for steps only if the run ended without any."""
        ends = findings.timeline.step_ends
        if not (ends or findings.ending):
            return
        for panel in findings.timeline.panels:
            for line in panel.lines:
                whose = f"_rank{line.rank}" if line.rank is not None else f"_{line.pid}" if line.pid else ""
                place = "_".join(filter(None, [panel.machine, (panel.device or "RAM").replace(":", "")]))
                highest: dict[int, tuple[int, float]] = {}
                for at_s, size_bytes in zip(line.times_s, line.values_bytes, strict=True):
                    if not ends or ends[0][0] <= at_s <= ends[-1][0]:
                        step = ends[bisect.bisect_left(ends, at_s, key=lambda end: end[0])][1] if ends else int(at_s)
                        highest[step] = max(highest.get(step, (0, 0.0)), (size_bytes, at_s))
                self._add_new(f"memory_MiB/{place}_{line.kind}{whose}".replace("%", ""), highest, findings)
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()

    def _add_new(self, tag: str, highest: dict[int, tuple[int, float]], findings: Findings) -> None:
        for step, (size_bytes, at_s) in highest.items():
            if step > self._last_steps.get(tag, -1):
                self._last_steps[tag] = step
                self._writer.add_scalar(tag, size_bytes / _MIB, step, round(1000 * (findings.started_unix_s + at_s)))
