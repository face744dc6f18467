"""The versions that the tests run on. What depends on the insides of Python or Paddle is done on no others."""

import sys

PYTHONS = ("3.10", "3.11", "3.12", "3.13")
PADDLES = ("2.6", "3.3")


def is_tested_python() -> bool:
    version = ".".join(map(str, sys.version_info[:2]))
    return sys.implementation.name == "cpython" and version in PYTHONS and not is_free_threaded()


def is_free_threaded() -> bool:
    return "t" in getattr(sys, "abiflags", "") or "free-threading" in sys.version


def is_tested_paddle(version: str) -> bool:
    return ".".join(version.split(".")[:2]) in PADDLES
