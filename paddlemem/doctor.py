"""`paddlemem doctor`: tries what paddlemem relies on. It never imports Paddle, which takes a card's memory."""

import importlib
import os
import platform
import re
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from paddlemem.language import language_and_source
from paddlemem.machine import installation
from paddlemem.machine.limit import LimitReader
from paddlemem.machine.nvml import Nvml
from paddlemem.machine.tree import ProcessHandle, TreeSampler
from paddlemem.probe.counters import HeapCounter
from paddlemem.probe.dying.witness import CAN_HEAR_LAST_WORDS
from paddlemem.probe.ops.asleep import can_see_threads
from paddlemem.run.folder import DEFAULT_PARENT
from paddlemem.version import __version__
from paddlemem.view import units
from paddlemem.view.messages import Messages
from paddlemem.view.terminal import join_blocks, text_table

_Finding = tuple[str, str]  # "yes", "partly" or "no", and a sentence

_OLDEST_PADDLE = (2, 6)
# Docker's default is 64 MiB, which a few batches of images fill.
_SMALL_SHM_BYTES = 2**30


def check_up(lang: str) -> str:
    say = Messages(lang)
    rows = [(name, *check(say)) for name, check in _CHECKS.items()]
    head = f"paddlemem {__version__}, Python {platform.python_version()}, {platform.system()} {platform.machine()}"
    table = text_table((say(f"doctor.{name}"), say(f"doctor.{state}"), text) for name, state, text in rows)
    default, source = language_and_source()
    language = say(f"doctor.language.{source}", lang=say(f"doctor.in_{default}"))
    return join_blocks(
        head, table, say.join(language, None if platform.system() == "Linux" else say("doctor.untested"))
    )


def _paddle(say: Messages) -> _Finding:
    if not (builds := installation.paddle_builds()):
        return "no", say("doctor.paddle.missing")
    version = installation.version_of(*builds) or ""
    found = ", ".join(f"{build} {installation.version_of(build)}" for build in builds)
    if len(builds) > 1:
        return "partly", say("doctor.paddle.several", found=found)
    # A nightly build calls itself 0.0.0.
    is_old = (0, 0) < _numbers(version) < _OLDEST_PADDLE
    return ("partly", say("doctor.paddle.old", found=found)) if is_old else ("yes", found)


def _timeline(say: Messages) -> _Finding:
    groups = TreeSampler(ProcessHandle(os.getpid()), Path(DEFAULT_PARENT)).sample()
    if not groups:
        return "no", say("doctor.timeline.blind")
    limit = LimitReader(None).read(0)
    return "yes", say("doctor.timeline.limit", limit=say(f"limit.{limit.source}", size=units.size(limit.limit_bytes)))


def _heap(say: Messages) -> _Finding:
    return ("yes", "glibc") if HeapCounter().read(0) else ("no", say("doctor.heap.missing"))


def _lines(say: Messages) -> _Finding:
    if cause := _why_not_importable("memray"):
        return "partly", say("doctor.lines.tracemalloc", cause=cause)
    return "yes", f"memray {installation.version_of('memray')}"


def _ops(say: Messages) -> _Finding:
    if not installation.paddle_builds():
        return "no", say("doctor.ops.no_paddle")
    return ("yes", say("doctor.ops.tracer")) if can_see_threads() else ("partly", say("doctor.ops.counter"))


def _cards(say: Messages) -> _Finding:
    nvml = Nvml.open()
    if not (nvml and nvml.cards):
        return "no", say("doctor.cards.missing")
    return "yes", ", ".join(
        f"{card.name} ({units.size(card.total_bytes)})" if card.total_bytes else card.name for card in nvml.cards
    )


def _shared_memory(say: Messages) -> _Finding:
    try:
        size_bytes = shutil.disk_usage("/dev/shm").total
        os.stat("/proc/self/maps")
    except OSError:
        return "no", say("doctor.shm.missing")
    if size_bytes < _SMALL_SHM_BYTES:
        return "partly", say("doctor.shm.small", size=units.size(size_bytes))
    return "yes", units.size(size_bytes)


def _crashes(say: Messages) -> _Finding:
    return ("yes", say("doctor.crashes.all")) if CAN_HEAR_LAST_WORDS else ("partly", say("doctor.crashes.no_fork"))


def _widget(say: Messages) -> _Finding:
    if cause := _why_not_importable("paddlemem.display.widget"):
        return "partly", say("doctor.widget.missing", cause=cause)
    return "yes", say("doctor.widget.present")


def _lab(say: Messages) -> _Finding:
    version = installation.version_of("jupyterlab")
    if version and _numbers(version) < (4,):
        return "no", say("doctor.lab.old", version=version)
    if not installation.is_lab_extension_on_path():
        return "no", say("doctor.lab.aside" if installation.is_lab_extension_beside_package() else "doctor.lab.missing")
    return ("yes", f"JupyterLab {version}") if version else ("no", say("doctor.lab.elsewhere"))


def _folder(say: Messages) -> _Finding:
    folder = DEFAULT_PARENT if os.path.lexists(DEFAULT_PARENT) else os.curdir
    try:
        with tempfile.TemporaryFile(dir=folder):
            return "yes", say("doctor.folder.free", size=units.size(shutil.disk_usage(folder).free))
    except OSError as error:
        return "no", say("doctor.folder.refused", cause=error.strerror)


def _why_not_importable(module: str) -> str | None:
    try:
        importlib.import_module(module)
    except Exception as error:  # noqa: BLE001 - packages of versions that clash raise anything
        return str(error) or type(error).__name__
    return None


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


_CHECKS: dict[str, Callable[[Messages], _Finding]] = {
    "paddle": _paddle,
    "timeline": _timeline,
    "heap": _heap,
    "lines": _lines,
    "ops": _ops,
    "cards": _cards,
    "shm": _shared_memory,
    "crashes": _crashes,
    "widget": _widget,
    "lab": _lab,
    "folder": _folder,
}
