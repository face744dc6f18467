"""What IPython keeps of a failed cell, and of cells' results. After an out-of-memory error that can be most of it."""

import contextlib
import inspect
import sys
import traceback
from typing import Any

from paddlemem.core.i18n import Translator
from paddlemem.core.run.user_code import UserCode
from paddlemem.heap.top import stored_by_ipython
from paddlemem.probe import counters
from paddlemem.probe.paddle.allocator import allocated_on_devices
from paddlemem.render.words import units
from paddlemem.render.words.names import memory_name
from paddlemem.session.live.screens import write_text
from paddlemem.session.notebook import cell_sources

_WORTH_TELLING_BYTES = 2**20
_RESUMABLE = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_LATEST_RESULTS = ("_", "__", "___")


def tell_retained(error: BaseException, say: Translator) -> None:
    from paddlemem.crashlog.diagnose import diagnose_text

    text = f"Traceback (most recent call last):\n{type(error).__name__}: {error}"
    is_oom = diagnose_text(text).cause in ("host-oom", "device-oom", "device-occupied")
    if is_oom and (sizes := _in_words(stored_by_ipython(UserCode.of_this_process(cell_sources())), say)):
        write_text(
            sys.stderr,
            "paddlemem: "
            + say(
                "The stored traceback and Out still hold at least {sizes}, and the graph of any tensor among that. "
                "%paddlemem free releases those and nothing else.",
                sizes=sizes,
            ),
        )


def free(shell: Any, say: Translator) -> None:
    before = _in_use()
    _drop_traceback(shell)
    _drop_results(shell)
    after = _in_use()
    sizes = _in_words({place: size - after.get(place, 0) for place, size in before.items()}, say)
    write_text(
        sys.stdout,
        say("Released the stored traceback and Out: {sizes}.", sizes=sizes)
        if sizes
        else say("Released the stored traceback and Out, which held little. %paddlemem top shows what does."),
    )


def _drop_traceback(shell: Any) -> None:
    """Emptying its frames works whoever else refers to them, and needs no collection of the user's garbage."""
    errors, seen = [getattr(sys, "last_value", None)], set()
    while errors:
        if isinstance(error := errors.pop(), BaseException) and id(error) not in seen:
            seen.add(id(error))
            errors += [error.__cause__, error.__context__]
            for frame, _ in traceback.walk_tb(error.__traceback__):
                # Clearing would close a generator that caught the error and goes on.
                if frame.f_code.co_flags & _RESUMABLE:
                    continue
                with contextlib.suppress(RuntimeError):  # it is still running
                    frame.clear()
                # Before Python 3.13 a frame keeps a copy of its locals once they are read, until they are read again.
                frame.f_locals  # noqa: B018
            error.__traceback__ = None
    for name in ("last_type", "last_value", "last_traceback", "last_exc"):
        vars(sys).pop(name, None)
    shell.InteractiveTB.tb = None


def _drop_results(shell: Any) -> None:
    """As `displayhook.flush`, which would also overwrite the user's own `_` and collect garbage."""
    hook, names = shell.displayhook, shell.user_ns
    kept = {f"_{number}": result for number, result in shell.history_manager.output_hist.items()}
    kept |= {name: getattr(hook, name) for name in _LATEST_RESULTS}
    for name, result in kept.items():
        if name in names and names[name] is result:
            del names[name]
        shell.user_ns_hidden.pop(name, None)
    for name in _LATEST_RESULTS:
        setattr(hook, name, "")
    shell.history_manager.output_hist.clear()
    if shell.last_execution_result:
        shell.last_execution_result.result = None


def _in_use() -> dict[str, int]:
    host_bytes = counters.HeapCounter().read(0.0) or counters.resident_bytes() or 0
    return {"host": host_bytes, **allocated_on_devices()}


def _in_words(sizes: dict[str, int], say: Translator) -> str:
    device_bytes = sum(size for place, size in sizes.items() if ":" in place)
    by_memory = {"device": device_bytes, "host": sum(sizes.values()) - device_bytes}
    return say.commas(
        say("{size} of {memory}", size=units.size(size), memory=memory_name(memory, say))
        for memory, size in by_memory.items()
        if size >= _WORTH_TELLING_BYTES
    )
