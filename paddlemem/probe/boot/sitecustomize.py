"""Runs at the start of each Python that a profiled run launches, of any version, so it keeps to old syntax."""

import os
import sys


def _run_the_hidden_sitecustomize(boot_folder):
    # type: (str) -> None
    sys.path[:] = [path for path in sys.path if os.path.abspath(path) != boot_folder]
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if "sitecustomize" not in str(error):
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)


def _attach(boot_folder):
    # type: (str) -> None
    run_path = os.environ.get("PADDLEMEM_RUN")
    if not run_path or sys.hexversion < 0x030A0000:
        return
    package_parent = os.path.dirname(os.path.dirname(os.path.dirname(boot_folder)))
    sys.path.append(package_parent)
    try:
        from paddlemem.probe.child import attach
    finally:
        sys.path.pop()
    attach(run_path, package_parent)


if __name__ == "sitecustomize":
    _boot_folder = os.path.dirname(os.path.abspath(__file__))
    try:
        _run_the_hidden_sitecustomize(_boot_folder)
    finally:
        _attach(_boot_folder)
