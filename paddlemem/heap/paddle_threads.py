"""Paddle's ops run without the GIL, and may free the data or the gradient of a tensor while that is being read."""

import sys
import threading

from paddlemem.core import proc
from paddlemem.core.descriptors import LIBC
from paddlemem.core.run.user_code import OWN_FOLDER
from paddlemem.core.unpatched import get_ident, os, time
from paddlemem.heap.classes import instance_dict, module_file

_LONGEST_WAIT_S, _POLL_US = 1.0, 200
_HOOKS_FOLDER = os.path.join(OWN_FOLDER, "probe", "paddle")


def wait_for_ops_to_end() -> bool:
    """With the GIL held, so that a thread which ends its op then sleeps. False if one is still in its op."""
    working, until = _threads_in_paddle(), time.monotonic() + _LONGEST_WAIT_S
    while any(proc.thread_state(thread) not in ("S", None) for thread in working):
        if time.monotonic() > until:
            return False
        LIBC.usleep(_POLL_US)
    return True


def _threads_in_paddle() -> list[int]:
    if not (paddle := module_file("paddle")):
        return []
    folder, this = os.path.join(os.path.dirname(paddle), ""), get_ident()
    files = {thread: frame.f_code.co_filename for thread, frame in sys._current_frames().items() if thread != this}
    # A hook of ours stands between Paddle's Python code and its backward pass.
    inside = {thread for thread, file in files.items() if file.startswith((folder, _HOOKS_FOLDER))}
    threads = map(instance_dict, threading.enumerate())
    return [each["_native_id"] for each in threads if each.get("_ident") in inside and each.get("_native_id")]
