"""Findings as flat rows, for pandas. Columns may be added, but never changed: see docs/reference.md."""

import bisect
from collections.abc import Callable, Iterator
from typing import Any

from paddlemem.analysis.findings import Findings
from paddlemem.core.i18n import Translator
from paddlemem.render.as_json import as_json

_Row = dict[str, Any]
_TEXT, _WHOLE, _REAL = "string", "Int64", "float64"


def _timeline(findings: Findings) -> Iterator[_Row]:
    ends = findings.timeline.step_ends
    for panel in findings.timeline.panels:
        for line in panel.lines:
            whose = {"place": panel.device or "host", "series": line.kind, "pid": line.pid, "rank": line.rank}
            for at_s, size_bytes in zip(line.times_s, line.values_bytes, strict=True):
                ended = bisect.bisect_right(ends, at_s, key=lambda end: end[0])
                step = ends[ended - 1][1] if ended else 0 if ends else None
                yield {"time_s": at_s, "step": step, **whose, "machine": panel.machine, "bytes": size_bytes}


def _from_json(key: str) -> Callable[[Findings], Iterator[_Row]]:
    def rows(findings: Findings) -> Iterator[_Row]:
        for row in as_json(findings, Translator("en"))[key] or ():
            yield {name: "{file}:{line}".format(**v) if isinstance(v, dict) else v for name, v in row.items()}

    return rows


# Each table's rows, and its columns with their pandas types.
TABLES: dict[str, tuple[Callable[[Findings], Iterator[_Row]], dict[str, str]]] = {
    "suspects": (
        _from_json("suspects"),
        dict.fromkeys(("holder", "kind", "kept_at", "allocated_at", "memory", "process", "phase"), _TEXT)
        | dict.fromkeys(("items", "grown_bytes", "bytes_per_step", "bytes_per_s"), _WHOLE),
    ),
    "timeline": (
        _timeline,
        {"time_s": _REAL, "step": _WHOLE, "place": _TEXT, "series": _TEXT, "bytes": _WHOLE}
        | {"pid": _WHOLE, "rank": _WHOLE, "machine": _TEXT},
    ),
    "ops": (
        _from_json("ops"),
        dict.fromkeys(("name", "place", "phase", "layer", "line"), _TEXT)
        | {f"{size}_bytes": _WHOLE for size in ("allocated", "freed", "kept", "level", "at_peak")},
    ),
}
