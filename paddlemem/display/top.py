"""Shows what holds the kernel's memory now."""

import sys
from typing import Any

from paddlemem.census.top import top_holders
from paddlemem.display.cells import cell_sources
from paddlemem.display.screens import write_text
from paddlemem.probe.allocator import allocated_on_devices
from paddlemem.probe.counters import resident_bytes
from paddlemem.run.code import UserCode
from paddlemem.view.messages import Messages


def show_top(shell: Any, most: int, lang: str) -> None:
    in_use = {"host": resident} if (resident := resident_bytes()) else {}
    in_use |= allocated_on_devices()
    found = top_holders(UserCode.of_this_process(cell_sources()), most)

    from paddlemem.view.top import render_top

    shown = render_top(*found, in_use, Messages(lang))
    if hasattr(shell, "kernel"):
        shell.display_pub.publish(shown)
    else:
        write_text(sys.stdout, shown["text/plain"])
