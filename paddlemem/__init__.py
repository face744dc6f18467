"""A memory profiler for PaddlePaddle training. In a notebook: `%load_ext paddlemem`, then `%%paddlemem`."""

from typing import TYPE_CHECKING, Any

from paddlemem.core.errors import MemoryLimitError, PaddlememError
from paddlemem.core.version import __version__

if TYPE_CHECKING:
    from paddlemem.magic import load_ipython_extension, unload_ipython_extension
    from paddlemem.session.api import diagnose, diff, load, profile
    from paddlemem.session.profile import Profile

__all__ = [
    "MemoryLimitError",
    "PaddlememError",
    "Profile",
    "__version__",
    "diagnose",
    "diff",
    "load",
    "load_ipython_extension",
    "profile",
    "unload_ipython_extension",
]

# Imported on first use, since every Python that a profiled run starts imports this package.
_HOMES = {
    "diagnose": "session.api",
    "diff": "session.api",
    "load": "session.api",
    "profile": "session.api",
    "Profile": "session.profile",
    "load_ipython_extension": "magic",
    "unload_ipython_extension": "magic",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'paddlemem' has no attribute {name!r}")
    return getattr(__import__(f"paddlemem.{_HOMES[name]}", fromlist=[name]), name)


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": "paddlemem.server"}]


def __dir__() -> list[str]:
    return __all__
