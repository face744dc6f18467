"""Which processes use a GPU's memory, in words."""

from collections.abc import Sequence

from paddlemem.analysis.findings import DeviceUse, GpuContention
from paddlemem.core.i18n import Translator
from paddlemem.core.run.records import Gpu, GpuProcess
from paddlemem.render.words import units
from paddlemem.render.words.sections import Section, Table

_MOST_NAMED = 4
_MOST_LISTED = 12


def contention_warning(contention: GpuContention, say: Translator) -> str:
    gpu, other_processes = contention.gpu, contention.other_processes or ()
    named = [
        f"{_process(process, say)} ({_size(process.used_bytes, say)})" for process in other_processes[:_MOST_NAMED]
    ]
    who = say.commas([*named, *["…"] * (len(other_processes) > _MOST_NAMED)])
    freer = contention.freer and say(
        "{gpu} had {size} free.", gpu=_gpu(contention.freer[0]), size=units.size(contention.freer[1])
    )
    return say.join(
        say(
            "Others already held {size} of the {total} on {gpu} at the start.",
            size=units.size(contention.held_bytes),
            total=_size(gpu.total_bytes, say),
            gpu=_gpu(gpu),
        ),
        say("On the GPU: {processes}.", processes=who) if who else say("The driver does not say who."),
        freer,
    )


def gpu_sections(devices: Sequence[DeviceUse], say: Translator) -> tuple[Section, ...]:
    return tuple(_section(device, device.gpu, say) for device in devices if device.gpu and device.used_bytes)


def _section(device: DeviceUse, gpu: Gpu, say: Translator) -> Section:
    is_split = device.context_bytes is not None
    rows = [(say("this run, reserved by Paddle"), units.size(device.reserved_bytes), "")]
    if device.is_from_outside:
        rows = [(say("this run, with CUDA context"), units.size(device.reserved_bytes), "")]
    elif is_split:
        rows.append((say("this run, CUDA context and libraries"), _size(device.context_bytes, say), ""))
    rest = say("other processes and the driver") if is_split else say("CUDA context and other processes")
    rows.append((rest, _size(device.rest_bytes, say), ""))
    rows += [("", _size(p.used_bytes, say), _process(p, say)) for p in (device.other_processes or ())[:_MOST_LISTED]]
    caveat = None
    if device.other_processes is None:
        caveat = say("This driver does not list the processes on the GPU.")
    elif not is_split:
        caveat = say(
            "The driver gives no size under this run's pid, as in many containers. "
            "A listed process may be this run itself."
        )
    used, total = _size(device.used_bytes, say), _size(gpu.total_bytes, say)
    return Section(
        say(
            "{place} is {gpu}: {used} of {total} in use at its fullest",
            place=device.place,
            gpu=_gpu(gpu),
            used=used,
            total=total,
        ),
        (caveat,) if caveat else (),
        (Table("pm-gpu-processes", (say("Held by"), say("Size"), ""), tuple(rows), (2,)),),
    )


def _gpu(gpu: Gpu) -> str:
    """As nvidia-smi numbers it."""
    return f"GPU {gpu.index}" + (f" ({gpu.name})" if gpu.name else "")


def _process(process: GpuProcess, say: Translator) -> str:
    return say("pid {pid} {name}", pid=process.pid, name=process.name or "").strip()


def _size(size_bytes: int | None, say: Translator) -> str:
    return say("unknown") if size_bytes is None else units.size(size_bytes)
