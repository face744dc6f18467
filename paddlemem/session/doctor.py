"""`paddlemem doctor`: tries what paddlemem relies on. It never imports Paddle, which takes a GPU's memory."""

import importlib
import os
import platform
import re
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from paddlemem.core.errors import cause_of
from paddlemem.core.i18n import N_, Translator, language_and_source
from paddlemem.core.run.folder import DEFAULT_PARENT
from paddlemem.core.tested import is_free_threaded, is_tested_paddle, is_tested_python
from paddlemem.core.version import __version__
from paddlemem.probe.counters import HeapCounter
from paddlemem.probe.crash.recorder import CAN_RECORD_NATIVE_CRASHES
from paddlemem.probe.paddle.ops.idle_threads import can_see_threads
from paddlemem.render.terminal import join_blocks, text_table
from paddlemem.render.words import units
from paddlemem.render.words.names import limit_name
from paddlemem.session.attach.checks import obstacle_on_this_machine
from paddlemem.system import installation
from paddlemem.system.limit import LimitReader
from paddlemem.system.nvml import Nvml
from paddlemem.system.process_tree import ProcessHandle, TreeSampler

_Finding = tuple[str, str]  # "yes", "partly" or "no", and a sentence

_STATES = {
    "yes": N_("yes"),
    "partly": N_("partly"),
    "no": N_("no"),
}
_LANGUAGE_NAMES = {"en": N_("English"), "zh": N_("Chinese")}
_LANGUAGE_SOURCES = {
    "variable": N_("The default language is {lang}, from PADDLEMEM_LANG."),
    "ai_studio": N_("The default language is {lang}, since this looks like AI Studio."),
    "locale": N_("The default language is {lang}, from the locale."),
}
_OLDEST_PADDLE = (2, 6)
# Docker's default is 64 MiB, which a few batches of images fill.
_SMALL_SHM_BYTES = 2**30


def check_up(lang: str) -> str:
    say = Translator(lang)
    rows = [(name, *check(say)) for name, check in _CHECKS.items()]
    head = f"paddlemem {__version__}, Python {platform.python_version()}, {platform.system()} {platform.machine()}"
    table = text_table((say(name), say(_STATES[state]), text) for name, state, text in rows)
    default, source = language_and_source()
    language = say(_LANGUAGE_SOURCES[source], lang=say(_LANGUAGE_NAMES[default]))
    return join_blocks(
        head,
        table,
        say.join(language, None if platform.system() == "Linux" else say("paddlemem has been tested on Linux only.")),
    )


def _paddle(say: Translator) -> _Finding:
    if not (builds := installation.paddle_builds()):
        return "no", say("It is not installed in this Python. Steps, ops and device memory need it.")
    version = installation.version_of(*builds) or ""
    found = ", ".join(f"{build} {installation.version_of(build)}" for build in builds)
    if len(builds) > 1:
        return "partly", say("{found}. These builds overwrite each other: uninstall all, and install one.", found=found)
    # A nightly build calls itself 0.0.0.
    is_old = (0, 0) < _numbers(version) < _OLDEST_PADDLE
    return (
        ("partly", say("{found} is older than 2.6. Steps and ops may not be found.", found=found))
        if is_old
        else ("yes", found)
    )


def _timeline(say: Translator) -> _Finding:
    groups = TreeSampler(ProcessHandle(os.getpid()), Path(DEFAULT_PARENT)).sample()
    if not groups:
        return "no", say("This system does not let psutil read processes.")
    limit = LimitReader(None).read(0)
    return "yes", say("The limit is {limit}.", limit=limit_name(units.size(limit.limit_bytes), limit.source, say))


def _heap(say: Translator) -> _Finding:
    return (
        ("yes", "glibc")
        if HeapCounter().read(0)
        else ("no", say("This malloc is not glibc's. A small leak shows later, and fragmentation is not told apart."))
    )


def _lines(say: Translator) -> _Finding:
    if is_free_threaded():
        return "no", say("Tracing is not safe on a free-threaded Python.")
    if cause := _why_not_importable("memray"):
        return "partly", say(
            "memray cannot be loaded ({cause}). tracemalloc sees Python objects and NumPy arrays, but no tensors.",
            cause=cause,
        )
    return "yes", f"memray {installation.version_of('memray')}"


def _ops(say: Translator) -> _Finding:
    if not installation.paddle_builds():
        return "no", say("It needs Paddle.")
    if not (is_tested_python() and is_tested_paddle(installation.version_of(*installation.paddle_builds()) or "")):
        return "partly", say("This Paddle or Python is not tested. A device's ops come from its counters.")
    return (
        ("yes", say("With Paddle's tracer, or else from its counters."))
        if can_see_threads()
        else (
            "partly",
            say("Paddle's tracer is switched safely only with /proc. A device's ops come from its counters."),
        )
    )


def _gpus(say: Translator) -> _Finding:
    nvml = Nvml.open()
    if not (nvml and nvml.gpus):
        return "no", say("The driver (NVML) does not answer. Paddle's own counters still give a device's timeline.")
    return "yes", ", ".join(
        f"{gpu.name} ({units.size(gpu.total_bytes)})" if gpu.total_bytes else gpu.name for gpu in nvml.gpus
    )


def _shared_memory(say: Translator) -> _Finding:
    try:
        size_bytes = shutil.disk_usage("/dev/shm").total
        os.stat("/proc/self/maps")
    except OSError:
        return "no", say("It is measured only with /proc and /dev/shm.")
    if size_bytes < _SMALL_SHM_BYTES:
        return "partly", say(
            "/dev/shm has only {size}. DataLoader workers may need use_shared_memory=False.",
            size=units.size(size_bytes),
        )
    return "yes", units.size(size_bytes)


def _crashes(say: Translator) -> _Finding:
    return (
        ("yes", say("The last output and the stacks at a fatal signal are kept."))
        if CAN_RECORD_NATIVE_CRASHES
        else ("partly", say("With no fork, the last output and the stacks at a fatal signal are not kept."))
    )


def _attach(say: Translator) -> _Finding:
    if obstacle := obstacle_on_this_machine():
        return "no", obstacle.in_language(say.lang)
    return "yes", say("It worked on a trial process.")


def _widget(say: Translator) -> _Finding:
    if cause := _why_not_importable("paddlemem.session.live.widget"):
        return "partly", say("anywidget cannot be loaded ({cause}). A live image is shown instead.", cause=cause)
    return "yes", say("If the front end has widgets. If not, it shows a live image.")


def _lab(say: Translator) -> _Finding:
    version = installation.version_of("jupyterlab")
    if version and _numbers(version) < (4,):
        return "no", say("It needs JupyterLab 4 or Notebook 7, and this is JupyterLab {version}.", version=version)
    if not installation.is_lab_extension_on_path():
        if installation.is_lab_extension_beside_package():
            return "no", say("Jupyter does not look for extensions in a folder of pip install -t.")
        return "no", say(installation.LAB_EXTENSION_MISSING)
    return (
        ("yes", f"JupyterLab {version}")
        if version
        else ("no", say("This Python has no JupyterLab. Install paddlemem where the server runs, too."))
    )


def _folder(say: Translator) -> _Finding:
    folder = DEFAULT_PARENT if os.path.lexists(DEFAULT_PARENT) else os.curdir
    try:
        with tempfile.TemporaryFile(dir=folder):
            return "yes", say("{size} free.", size=units.size(shutil.disk_usage(folder).free))
    except OSError as error:
        return "no", say(
            "Runs cannot be written here: {cause}. Choose another folder with -o.",
            cause=cause_of(error).in_language(say.lang),
        )


def _why_not_importable(module: str) -> str | None:
    try:
        importlib.import_module(module)
    except Exception as error:  # noqa: BLE001 - packages of versions that clash raise anything
        return str(error) or type(error).__name__
    return None


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


_CHECKS: dict[str, Callable[[Translator], _Finding]] = {
    N_("Paddle"): _paddle,
    N_("RAM and verdict"): _timeline,
    N_("Heap"): _heap,
    N_("Allocating lines"): _lines,
    N_("Memory by op"): _ops,
    N_("NVIDIA GPUs"): _gpus,
    N_("Shared memory"): _shared_memory,
    N_("Crashes"): _crashes,
    N_("Attaching"): _attach,
    N_("Live Plotly chart"): _widget,
    N_("JupyterLab panel"): _lab,
    N_("Run folder"): _folder,
}
