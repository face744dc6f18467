"""Making a run folder, finding the files in one, and appending to them."""

import collections
import contextlib
import functools
import itertools
import json
import os
import re
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from paddlemem.errors import PaddlememError, Phrase
from paddlemem.run.codec import encode_record, from_json, to_json
from paddlemem.run.records import FORMAT, Manifest, Record

DEFAULT_PARENT = "paddlemem-runs"
MANIFEST = "run.json"
_SHORT_OF_MEMORY = "short-of-memory"
_REPLACE_RETRIES = 20


@dataclass(frozen=True)
class RunFolder:
    path: Path
    manifest: Manifest
    is_cut: bool = False  # the manifest is, and a blank one stands in

    @classmethod
    def create(cls, output: str | os.PathLike[str] | None, manifest: Manifest) -> "RunFolder":
        try:
            if output is None:
                stamp = time.strftime("%Y%m%d-%H%M%S", time.localtime(manifest.started_unix_s))
                path = _make_numbered_folder(Path(DEFAULT_PARENT), f"{stamp}-{_file_name(manifest.name)}")
            elif manifest.machine:
                path = _make_machine_folder(Path(os.path.expanduser(output)), manifest.machine)
            else:
                path = _make_folder(Path(output))
            (path / MANIFEST).write_text(to_json(manifest) + "\n", encoding="utf-8")
            folder = cls(path.resolve(), manifest)
            folder.scratch.mkdir()
        except (OSError, ValueError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            where = os.fspath(output or DEFAULT_PARENT)
            raise PaddlememError(
                "cannot write the run to {path!r}: {cause}; choose another folder with -o", path=where, cause=cause
            ) from None
        return folder

    @classmethod
    def open(cls, given: str | os.PathLike[str]) -> "RunFolder":
        path, shown = Path(os.path.expanduser(given)), repr(os.fspath(given))
        try:
            text = (path / MANIFEST).read_bytes()
            if _is_cut(text) and any(path.glob("*.jsonl")):
                blank = Manifest(FORMAT, path.resolve().name, (), 0.0, 0.0, "", {}, None, "en", True, False)
                return cls(path.resolve(), blank, is_cut=True)
            fields = json.loads(text)
            version = fields.get("format") if isinstance(fields, dict) else None
            if isinstance(version, int) and version > FORMAT:
                raise PaddlememError(
                    "{path} has run format {version}, from a newer paddlemem; upgrade to read it",
                    path=shown,
                    version=version,
                )
            return cls(path.resolve(), from_json(Manifest, text))
        except (FileNotFoundError, NotADirectoryError):
            reason = _why_no_manifest(path)
        except OSError as error:
            raise PaddlememError("cannot read {path!r}: {cause}", path=os.fspath(given), cause=error.strerror) from None
        except ValueError:
            reason = Phrase("its run.json is not a run's")
        raise PaddlememError("{path} is not a paddlemem run folder: {reason}", path=shown, reason=reason)

    @classmethod
    def open_inside(cls, given: str | os.PathLike[str]) -> "list[RunFolder]":
        """The runs in a folder that is no run itself."""
        path = Path(os.path.expanduser(given))
        if not os.path.isdir(path) or os.path.lexists(path / MANIFEST):
            return []
        return [cls.open(manifest.parent) for manifest in sorted(path.glob(f"*/{MANIFEST}"))]

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    @property
    def summary(self) -> Path:
        return self.path / "summary.json"

    @property
    def captures(self) -> Path:
        return self.path / "captures"

    @functools.cached_property
    def scratch(self) -> Path:
        """Working files of a run in progress. The folder's presence is what says that recording is on."""
        return self.path / "scratch"

    @property
    def is_short_of_memory(self) -> bool:
        """As the watcher last saw it. A census is then left out, lest it be the last straw."""
        return (self.scratch / _SHORT_OF_MEMORY).exists()

    def set_short_of_memory(self, is_short: bool) -> None:
        with contextlib.suppress(OSError):
            flag = self.scratch / _SHORT_OF_MEMORY
            flag.touch() if is_short else flag.unlink()

    @property
    def room(self) -> Path:
        return self.scratch / "room"

    @property
    def live_view(self) -> Path:
        """The watcher's latest rendering. The last one outlives the scratch folder, until it has been shown."""
        return self.path / ".view.json"

    def report_label(self, share: bool) -> str | None:
        """The report's path as the user should see it, if there is a report."""
        if not self.report.exists():
            return None
        if self.report.is_relative_to(self.manifest.directory) and len(Path(self.manifest.directory).parts) > 2:
            return str(self.report.relative_to(self.manifest.directory))
        return str(Path(*self.report.parts[-2:]) if share else self.report)

    def journals(self) -> list[str]:
        """None if the folder is gone. The watcher asks several times a second, for which pathlib is too slow."""
        try:
            return sorted(os.path.join(self.path, name) for name in os.listdir(self.path) if name.endswith(".jsonl"))
        except FileNotFoundError:
            return []

    def journal(self, writer: str) -> "Journal":
        return Journal(self.path / f"{writer}.jsonl")

    def now_s(self) -> float:
        return time.monotonic() - self.manifest.started_monotonic_s


class Journal:
    """One process's records. `add` only queues, so that a slow or full disk never reaches a training step."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._queued: collections.deque[Record] = collections.deque(maxlen=10_000)
        self._lock = threading.Lock()

    def add(self, record: Record) -> None:
        self._queued.append(record)

    def flush(self) -> None:
        with self._lock:
            if lines := [encode_record(self._queued.popleft()) for _ in range(len(self._queued))]:
                # Unbuffered, so that a forked child inherits nothing that it could write a second time.
                with open(self._path, "ab", buffering=0) as file:
                    data = "".join(lines).encode()
                    # A full disk takes a part without complaint, and refuses the rest.
                    while data := data[file.write(data) :]:
                        pass

    def write(self, record: Record) -> None:
        self.add(record)
        self.flush()


def replace_file(path: Path, text: str) -> None:
    """Writes so that a reader sees the old text or the new, never a part."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        partial.write_text(text, encoding="utf-8", errors="replace")
        _replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def _replace(source: Path, target: Path) -> None:
    """Windows refuses while a reader has the target open."""
    for _ in range(_REPLACE_RETRIES if os.name == "nt" else 0):
        with contextlib.suppress(PermissionError):
            return os.replace(source, target)
        time.sleep(0.01)
    return os.replace(source, target)


def _is_cut(manifest: bytes) -> bool:
    start = b'{"format":%d,' % FORMAT
    try:
        json.loads(manifest)
    except ValueError:
        return start.startswith(manifest[: len(start)])
    return False


def _make_folder(given: Path) -> Path:
    path = Path(os.path.expanduser(given))
    if os.path.lexists(path):
        raise PaddlememError(
            "{path!r} already exists, and a run is never overwritten; choose a new folder", path=str(given)
        )
    path.mkdir(parents=True)
    return path


def _file_name(name: str) -> str:
    return re.sub(r"[^\w.]+", "-", name).strip("-.")[:40] or "run"


def _make_machine_folder(job: Path, machine: str) -> Path:
    if (job / MANIFEST).exists():
        raise PaddlememError("{path!r} is a run of its own and cannot be joined; choose a new folder", path=str(job))
    return _make_numbered_folder(job, _file_name(machine))


def _make_numbered_folder(parent: Path, name: str) -> Path:
    parent.mkdir(parents=True, exist_ok=True)
    for attempt in itertools.count(1):
        path = parent / (name + (f"-{attempt}" if attempt > 1 else ""))
        try:
            path.mkdir()
        except FileExistsError:
            continue
        break
    return path


def _why_no_manifest(path: Path) -> Phrase:
    if not path.is_dir():
        return Phrase("it is a file") if path.exists() else Phrase("it does not exist")
    inner = sorted(path.glob(f"*/{MANIFEST}"))
    return (
        Phrase("try one inside it, like {path!r}", path=str(inner[-1].parent))
        if inner
        else Phrase("it has no run.json")
    )
