"""Hides from each Python that starts what Windows lacks: memray, /proc, /sys, fork, glibc and the Unix modules.

psutil has other sources there, so here it reads /proc through the link that PROC_FOR_PSUTIL names.
"""

import functools
import os
import signal
import sys

import psutil

psutil.PROCFS_PATH = os.environ["PROC_FOR_PSUTIL"]
# Paddle and the standard library take this for Linux, and may use all of it.
_UNIX_MODULES = ("fcntl", "resource", "termios", "pty", "pwd", "grp")
_UNIX_NAMES = {
    "os": (
        *("fork", "register_at_fork", "setsid", "getuid", "killpg", "getpgid", "sysconf", "pread", "pwrite"),
        *("statvfs", "nice", "sched_getaffinity", "openpty", "uname", "O_CLOEXEC", "O_NONBLOCK", "waitid"),
        "O_ASYNC",
    ),
    "signal": ("SIGKILL", "SIGHUP", "SIGQUIT", "SIGBUS", "SIGCHLD", "SIGUSR1", "SIGUSR2", "pthread_sigmask"),
}
_HIDDEN_FOLDERS = ("/proc", "/sys", "/dev/shm")


def _as_on_windows(module):
    copy = type(module)(module.__name__)
    vars(copy).update((name, value) for name, value in vars(module).items() if name not in _UNIX_NAMES[module.__name__])
    return copy


def _is_paddlemem(names):
    return (names or {}).get("__name__", "").partition(".")[0] == "paddlemem"


def _import(name, globals=None, locals=None, fromlist=(), level=0, real=__import__):
    if name.partition(".")[0] == "memray" or (name in _UNIX_MODULES and _is_paddlemem(globals)):
        raise ModuleNotFoundError(f"No module named {name!r}", name=name)
    module = real(name, globals, locals, fromlist, level)
    return _as_on_windows(module) if module in (os, signal) and _is_paddlemem(globals) else module


def _refuse_hidden(path):
    if isinstance(path, str | bytes | os.PathLike) and os.fsdecode(path).startswith(_HIDDEN_FOLDERS):
        raise FileNotFoundError(2, "No such file or directory", path)


def _audit(event, arguments):
    if event in ("open", "os.listdir", "os.scandir"):
        _refuse_hidden(arguments[0])
    elif event == "ctypes.dlopen" and arguments[0] is None and _is_paddlemem(sys._getframe(2).f_globals):
        raise TypeError("argument of type 'NoneType' is not iterable")


def _unless_hidden(function, path, *arguments, **settings):
    _refuse_hidden(path)
    return function(path, *arguments, **settings)


sys.modules["memray"] = None
sys.modules["builtins"].__import__ = _import
sys.addaudithook(_audit)
os.stat, os.readlink, os.statvfs = (functools.partial(_unless_hidden, f) for f in (os.stat, os.readlink, os.statvfs))
