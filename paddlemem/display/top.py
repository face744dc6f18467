"""Shows what holds the kernel's memory now."""

import sys
from typing import Any

from paddlemem.census.top import top_holders
from paddlemem.display.cells import cell_sources
from paddlemem.display.screens import write_text
from paddlemem.probe.allocator import Allocator
from paddlemem.probe.counters import resident_bytes
from paddlemem.run.code import UserCode
from paddlemem.view.messages import Messages


def show_top(shell: Any, most: int, lang: str) -> None:
    in_use = {"host": resident} if (resident := resident_bytes()) else {}
    if paddle := sys.modules.get("paddle"):
        devices = Allocator(paddle, now_s=float, found=lambda _: None).devices()
        in_use |= {f":{device.index}": device.allocated_bytes for device in devices}
    found = top_holders(UserCode.of_this_process(cell_sources()), most)

    from paddlemem.view.top import render_top

    shown = render_top(*found, in_use, Messages(lang))
    if hasattr(shell, "kernel"):
        shell.display_pub.publish(shown)
    else:
        write_text(sys.stdout, shown["text/plain"])
