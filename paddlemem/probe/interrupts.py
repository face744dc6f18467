"""Python drops an interrupt that lands in a destructor or in a callback of the collector, and paddlemem makes more of
those run. Such an interrupt is sent again."""

import _thread
import dis
import signal
import sys
import threading
from collections.abc import Callable
from types import TracebackType
from typing import Any

from paddlemem.core.unpatched import get_ident, time
from paddlemem.probe.patches import Patches, like_built_in
from paddlemem.probe.threads import OwnThread

_DELAY_S = 0.002  # for the main thread to leave the hook


def install(patches: Patches) -> None:
    patches.replace(sys, "unraisablehook", _sending_again)


def _sending_again(original: Callable[[Any], None]) -> object:
    def paddlemem_hook(unraisable: Any) -> None:
        # With no frame below, it has done its work: it ended a wait for threads or an exit handler.
        is_dropped = unraisable.exc_type is KeyboardInterrupt and sys._getframe().f_back is not None
        if is_dropped and _came_from_a_signal(unraisable.exc_traceback):
            OwnThread("interrupt", _send).start()
        else:
            original(unraisable)

    return like_built_in(original, paddlemem_hook)


def _came_from_a_signal(traceback: TracebackType | None) -> bool:
    while traceback and traceback.tb_next:
        traceback = traceback.tb_next
    was_raised = traceback and dis.opname[traceback.tb_frame.f_code.co_code[traceback.tb_lasti]] == "RAISE_VARARGS"
    is_main = get_ident() == threading.main_thread().ident
    return is_main and not was_raised and signal.getsignal(signal.SIGINT) is signal.default_int_handler


def _send() -> None:
    time.sleep(_DELAY_S)
    if hasattr(signal, "pthread_kill") and (main := threading.main_thread().ident):
        signal.pthread_kill(main, signal.SIGINT)  # which also wakes it
    else:
        _thread.interrupt_main()
