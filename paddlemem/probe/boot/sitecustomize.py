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
    loaded_before = set(sys.modules)
    sys.path.append(package_parent)
    try:
        from paddlemem.probe.child import attach
    finally:
        sys.path.pop()
    attach(run_path, package_parent)
    _uncover_the_programs_modules(set(sys.modules) - loaded_before)


def _uncover_the_programs_modules(names):
    # type: (set[str]) -> None
    """The script's folder is not on the path yet, so the standard `queue` was loaded even if it has its own."""
    is_script = sys.argv[0] not in ("", "-c", "-m")
    folder = os.path.dirname(os.path.realpath(sys.argv[0])) if is_script else os.curdir
    for name in names:
        stem = os.path.join(folder, name.partition(".")[0])
        is_shadowed = os.path.isfile(stem + ".py") or os.path.isfile(os.path.join(stem, "__init__.py"))
        if is_shadowed and not name.startswith("paddlemem"):
            del sys.modules[name]


if __name__ == "sitecustomize":
    _boot_folder = os.path.dirname(os.path.abspath(__file__))
    try:
        _run_the_hidden_sitecustomize(_boot_folder)
    finally:
        _attach(_boot_folder)
