"""Hands a kernel's next run to the monitor of its last one, which has everything imported. Linux only.

The socket's name is in no file, so nothing is left behind. Anyone may connect to it, so each side checks the other.
"""

import contextlib
import json
import os
import socket
import struct
from collections.abc import Callable, Iterator

from paddlemem.core.run import owner

# People read a result, change the cell and run it again within this time.
WAIT_S = 120
# Longer than a monitor waits for the GPU driver.
_ANSWER_S = 5.0
# More than a socket takes in one message.
_LONGEST_ORDER_BYTES = 2**22
_READY = b"ready"
_CREDENTIALS = struct.Struct("3i")


def hand_over(monitor: str, run_path: os.PathLike[str], environment: dict[str, str]) -> bool:
    """Returns once the run may begin, or False if that monitor does not take it."""
    with contextlib.suppress(OSError), _new_socket() as connection:
        connection.settimeout(_ANSWER_S)
        connection.connect(_address(monitor))
        if _peer_pid(connection) == owner.pid_of(monitor):
            connection.send(json.dumps([os.fspath(run_path), environment]).encode(), socket.MSG_NOSIGNAL)
            return connection.recv(len(_READY)) == _READY
    return False


def listen(monitor: str) -> socket.socket | None:
    with contextlib.suppress(OSError):
        listener = _new_socket()
        listener.bind(_address(monitor))
        listener.listen()
        listener.settimeout(1)
        return listener
    return None


def later_runs(
    listener: socket.socket, owner_pid: int, is_owner_alive: Callable[[], bool]
) -> Iterator[tuple[str, dict[str, str], Callable[[], None]]]:
    """The path and environment of each, and what lets it begin. It ends with the owner, or when none comes."""
    waited_s = 0
    while waited_s < WAIT_S and is_owner_alive():
        waited_s += 1
        with contextlib.suppress(OSError), listener.accept()[0] as connection:
            if _peer_pid(connection) == owner_pid and (order := connection.recv(_LONGEST_ORDER_BYTES)):
                path, environment = json.loads(order)
                yield path, environment, lambda: _answer(connection)
                waited_s = 0


def _answer(connection: socket.socket) -> None:
    with contextlib.suppress(OSError):  # the cell was interrupted
        connection.send(_READY)


def _new_socket() -> socket.socket:
    return socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)


def _address(monitor: str) -> str:
    return "\0paddlemem " + monitor.partition(" ")[2]


def _peer_pid(connection: socket.socket) -> int:
    pid: int = _CREDENTIALS.unpack(connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size))[0]
    return pid
