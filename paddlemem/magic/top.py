"""Shows what holds the kernel's memory now."""

import sys
from typing import Any

from paddlemem.core.i18n import Translator
from paddlemem.core.run.user_code import UserCode
from paddlemem.heap.top import top_holders
from paddlemem.probe.counters import resident_bytes
from paddlemem.probe.paddle.allocator import allocated_on_devices
from paddlemem.session.live.screens import write_text
from paddlemem.session.notebook import cell_sources


def show_top(shell: Any, most: int, lang: str) -> None:
    in_use = {"host": resident} if (resident := resident_bytes()) else {}
    in_use |= allocated_on_devices()
    found = top_holders(UserCode.of_this_process(cell_sources()), most)

    from paddlemem.render.top import render_top

    _show(shell, render_top(*found, in_use, Translator(lang)))


def show_types(shell: Any, most: int, lang: str, before: list[list[Any]] | None) -> list[list[Any]]:
    """Returns what the next call is to compare with."""
    from paddlemem.heap.by_type import count_by_type, growth_between
    from paddlemem.render.top import render_types

    rows = count_by_type()
    growth = None if before is None else growth_between(before, rows)
    _show(shell, render_types(growth_between([], rows), growth, most, Translator(lang)))
    return rows


def _show(shell: Any, shown: dict[str, str]) -> None:
    if hasattr(shell, "kernel"):
        shell.display_pub.publish(shown)
    else:
        write_text(sys.stdout, shown["text/plain"])
