"""What memories, processes, phases and the like are called. A value from a later release is shown as it is stored."""

from paddlemem.core.i18n import N_, Translator
from paddlemem.core.run.records import Frame

_VERDICTS = {
    "leak": N_("Leak"),
    "growing": N_("Growing"),
    "stable": N_("Stable"),
    "inconclusive": N_("Inconclusive"),
    "watching": N_("Watching"),
}
_MEMORIES = {
    "host": N_("RAM"),
    "device": N_("device memory"),
    "shm": N_("shared memory"),
}
_PROCESSES = {
    "main": N_("main process"),
    "worker": N_("workers"),
    "child": N_("child process"),
}
_PHASES = {
    "data": N_("data"),
    "forward": N_("forward"),
    "backward": N_("backward"),
    "optimizer": N_("optimizer"),
    "program": N_("static program"),
    "evaluation": N_("evaluation"),
    "checkpoint": N_("checkpoint"),
    "training": N_("training"),
}
_USES = {
    "parameters": N_("parameters"),
    "gradients": N_("gradients"),
    "optimizer": N_("optimizer state"),
    "activations": N_("activations"),
    "temporary": N_("temporaries"),
    "other": N_("other tensors"),
    "unused": N_("reserved but unused"),
}
_LIMITS = {
    "option": N_("{size} (set with --limit)"),
    "cgroup": N_("{size} (the container's limit)"),
    "ram": N_("{size} (the machine's RAM)"),
}


def verdict_name(verdict: str, say: Translator) -> str:
    return say(_VERDICTS[verdict])


def memory_name(memory: str, say: Translator) -> str:
    return say(_MEMORIES.get(memory, memory))


def process_name(role: str, say: Translator) -> str:
    return say(_PROCESSES[role])


def phase_name(phase: str, say: Translator) -> str:
    return say(_PHASES.get(phase, phase))


def use_name(use: str, say: Translator) -> str:
    return say(_USES[use])


def limit_name(size: str, source: str | None, say: Translator) -> str:
    return say(_LIMITS[source], size=size) if source in _LIMITS else size


def place(frame: Frame) -> str:
    return f"{frame.file}:{frame.line}"
