"""Which files were put there by an installer, from the metadata that it left beside them.

importlib.metadata reads the same files, but importing it loads `email` and `zipfile` into the user's process.
"""

import contextlib
import functools
import re
import site
import sys
from collections.abc import Iterator
from typing import NamedTuple

from paddlemem.core.files import names_in, read
from paddlemem.core.unpatched import os

_RECORDED_MODULE = re.compile(r'^"?(.+\.py)"?,', re.MULTILINE)
_METADATA = (".dist-info", ".egg-info")
# Paddle writes the code that `to_static` makes here.
_PADDLES_OWN_CODE = os.path.join("~", ".cache", "paddle", "to_static_tmp")

_known_roots: dict[str, None] = {}  # kept, since a module outlives its folder's place on `sys.path`


class Installed(NamedTuple):
    paths: tuple[str, ...]  # files, and folders with a closing separator
    roots: tuple[str, ...]  # the folders that those are imported from


def in_this_process() -> Installed:
    """Looks at the disk again only after an import or a change to `sys.path`."""
    return _look(tuple(entry for entry in list(sys.path) if type(entry) is str), len(sys.modules))


@functools.lru_cache(maxsize=1)
def _look(search_path: tuple[str, ...], _modules: int) -> Installed:
    whole = [os.path.dirname(os.__file__), *_site_folders()]
    paths = {*map(_as_folder, whole), _as_folder(os.path.expanduser(_PADDLES_OWN_CODE))}
    roots = set(map(_as_folder, whole))
    for entry in (*search_path, *_roots_of_modules()):
        with contextlib.suppress(OSError):  # the working folder is gone
            _known_roots[os.path.abspath(entry)] = None
    covered = tuple(paths)
    for root in list(_known_roots):
        if not _as_folder(root).startswith(covered) and (found := installed_in(root)):
            paths.update(found)
            roots.add(_as_folder(root))
    # Paddle is a library even where it was built from source.
    if paddle := _file_of(sys.modules.get("paddle")):
        paths.add(_as_folder(os.path.dirname(paddle)))
        roots.add(_as_folder(os.path.dirname(os.path.dirname(paddle))))
    return Installed(tuple(sorted(paths)), tuple(sorted(roots, reverse=True)))


def installed_in(root: str) -> tuple[str, ...]:
    """What is installed in one folder or archive of the search path."""
    try:
        status = os.stat(root)
    except (OSError, ValueError):
        return ()
    return _installed_as_of(root, status.st_mtime_ns)


@functools.lru_cache(maxsize=256)
def _installed_as_of(root: str, _changed_ns: int) -> tuple[str, ...]:
    names = _names_in(root)
    is_archive = root.endswith((".egg", ".whl")) and os.path.isfile(root)
    if is_archive or "EGG-INFO" in names or _is_an_environments(root):
        return (_as_folder(root),)
    return _installed_by(root, tuple(sorted(name for name in names if name.endswith(_METADATA))))


@functools.lru_cache(maxsize=64)
def _installed_by(root: str, distributions: tuple[str, ...]) -> tuple[str, ...]:
    """An editable install records only the file that points to its source, so that stays the user's."""
    modules: set[str] = set()
    paths: list[str] = []
    for name in distributions:
        metadata = os.path.join(root, name)
        if recorded := _recorded_modules(metadata):
            modules.update(os.path.normpath(os.path.join(root, module)) for module in recorded)
        elif not os.path.exists(os.path.join(metadata, "RECORD")) and not _is_of_a_source_tree(metadata):
            for top in _read(metadata, "top_level.txt").split() or [name.rpartition(".")[0].partition("-")[0]]:
                paths += [_as_folder(os.path.join(root, top)), os.path.join(root, f"{top}.py")]
    return (*paths, *_grouped(_as_folder(root), modules))


def _recorded_modules(metadata: str) -> list[str]:
    before_wheels = (line for line in _read(metadata, "installed-files.txt").splitlines() if line.endswith(".py"))
    return [*_RECORDED_MODULE.findall(_read(metadata, "RECORD")), *(os.path.join(metadata, m) for m in before_wheels)]


def _is_of_a_source_tree(metadata: str) -> bool:
    """Building a project leaves `name.egg-info` in it. An installer adds the version, or drops the list of sources."""
    has_version = "-" in os.path.basename(metadata).rpartition(".")[0]
    return not has_version and os.path.exists(os.path.join(metadata, "SOURCES.txt"))


def _grouped(root: str, modules: set[str]) -> Iterator[str]:
    """A package stands for its files, unless it is shared: a namespace, or a `tools` with the user's scripts in it."""
    by_folder: dict[str, set[str]] = {}
    for module in modules:
        if module.startswith(root):
            folder, _, name = module.rpartition(os.sep)
            by_folder.setdefault(folder + os.sep, set()).add(name)
    package = None
    for folder, names in sorted(by_folder.items()):
        if package and folder.startswith(package):
            continue
        is_package = folder != root and "__init__.py" in names
        if is_package and names.issuperset(name for name in _names_in(folder) if name.endswith(".py")):
            yield (package := folder)
        else:
            yield from (folder + name for name in names)


def _site_folders() -> list[str]:
    """Conda and Debian put files there that no metadata lists. On Windows the prefix is listed too."""
    folders = [*site.getsitepackages(), *filter(None, [site.USER_SITE])]
    return [folder for folder in folders if folder not in (sys.prefix, sys.exec_prefix)]


def _is_an_environments(root: str) -> bool:
    """Whether it is `lib/python3.x/site-packages` of some other virtual or conda environment."""
    parent = os.path.dirname(root)
    prefix = os.path.dirname(os.path.dirname(parent))
    return os.path.basename(parent).startswith("python3") and any(
        os.path.exists(os.path.join(prefix, name)) for name in ("pyvenv.cfg", "conda-meta")
    )


def _roots_of_modules() -> set[str]:
    files = (_file_of(module) for name, module in sys.modules.copy().items() if type(name) is str and "." not in name)
    return {os.path.dirname(file.removesuffix(f"{os.sep}__init__.py")) for file in files if file}


def _file_of(module: object) -> str:
    """Without `getattr`, which would load a lazy module."""
    try:
        file = object.__getattribute__(module, "__dict__").get("__file__")
    except AttributeError:
        return ""
    return file if type(file) is str else ""


def _as_folder(path: str) -> str:
    return os.path.join(os.path.normpath(path), "")


def _names_in(folder: str) -> list[str]:
    try:
        return names_in(folder)
    except OSError:
        return []


def _read(folder: str, name: str) -> str:
    try:
        return read(os.path.join(folder, name)).decode(errors="surrogateescape")
    except OSError:
        return ""
