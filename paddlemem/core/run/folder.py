"""Making a run folder, finding the files in one, and appending to them."""

import collections
import contextlib
import functools
import itertools
import re
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from paddlemem.core import files
from paddlemem.core.clock import Clock
from paddlemem.core.errors import PaddlememError, cannot_read, cause_of
from paddlemem.core.i18n import Phrase
from paddlemem.core.run.codec import Record, encode_record, from_json, to_json
from paddlemem.core.run.records import FORMAT, Manifest, Note
from paddlemem.core.unpatched import allocate_lock, json, os, time

DEFAULT_PARENT = "paddlemem-runs"
MANIFEST = "run.json"
_SHORT_OF_MEMORY, _LINES_KNOWN = "short-of-memory", "lines-known"
_LOCAL, _DISK_FAULT = "local", "disk-fault"


@dataclass(frozen=True)
class RunFolder:
    path: Path
    manifest: Manifest
    clock: Clock = field(compare=False)
    is_cut: bool = False  # run.json is truncated, and `manifest` is a blank one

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
            folder = cls(path.resolve(), manifest, Clock(manifest.started_monotonic_s))
            folder.scratch.mkdir()
        except (OSError, ValueError) as error:
            cause = cause_of(error)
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
                blank = Manifest(FORMAT, path.resolve().name, (), 0.0, 0.0, "", {}, None, "en", lines=True, share=False)
                return cls(path.resolve(), blank, Clock(0.0), is_cut=True)
            fields = json.loads(text)
            version = fields.get("format") if isinstance(fields, dict) else None
            if isinstance(version, int) and version > FORMAT:
                raise PaddlememError(
                    "{path} has run format {version}, from a newer paddlemem; upgrade to read it",
                    path=shown,
                    version=version,
                )
            manifest = from_json(Manifest, text)
            return cls(path.resolve(), manifest, Clock(manifest.started_monotonic_s))
        except (FileNotFoundError, NotADirectoryError):
            reason = _why_no_manifest(path)
        except OSError as error:
            raise cannot_read(os.fspath(given), error) from None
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
    def death_seen(self) -> Path:
        """Its presence tells that JupyterLab has shown how the run died."""
        return self.path / ".seen"

    @property
    def captures(self) -> Path:
        return self.path / "captures"

    @functools.cached_property
    def scratch(self) -> Path:
        """Working files of a run in progress. The folder's presence is what says that recording is on."""
        return self.path / "scratch"

    @functools.cached_property
    def local(self) -> Path:
        """For all that training waits for, since the run folder may be on a network. It is there while `scratch` is."""
        try:
            return Path(os.fsdecode(files.read(self.scratch / _LOCAL)))
        except OSError:
            return self.scratch

    @property
    def monitor_log(self) -> Path:
        return self.local / "watcher.log"

    def make_local(self) -> Path:
        """Before anything asks for `local`, which is the scratch folder if there is no temporary one."""
        chosen = tempfile.tempdir
        with contextlib.suppress(OSError):
            made = tempfile.mkdtemp(prefix="paddlemem-")
            try:
                files.write_in_place(self.scratch / _LOCAL, os.fsencode(made))
            except OSError:
                os.rmdir(made)
                files.remove(self.scratch / _LOCAL)
        tempfile.tempdir = chosen  # the program may yet set TMPDIR
        return self.local

    def remove_working_files(self) -> None:
        for folder in (self.local, self.scratch):
            shutil.rmtree(folder, ignore_errors=True)

    @property
    def disk_fault(self) -> str | None:
        """Why the run folder refused a write of any of the run's processes."""
        with contextlib.suppress(OSError):
            return files.read(self.local / _DISK_FAULT).decode()
        return None

    @property
    def is_short_of_memory(self) -> bool:
        """As the monitor last saw it. Heap snapshots are then skipped, since they take memory too."""
        return files.exists(self.local / _SHORT_OF_MEMORY)

    def set_short_of_memory(self, is_short: bool) -> None:
        self._set_flag(_SHORT_OF_MEMORY, is_short)

    @property
    def are_lines_known(self) -> bool:
        """Whether one of the monitor's last two analyses has a holder and an allocating line for all growth."""
        return files.exists(self.local / _LINES_KNOWN)

    def set_lines_known(self, are_known: bool) -> None:
        self._set_flag(_LINES_KNOWN, are_known)

    def _set_flag(self, name: str, is_set: bool) -> None:
        with contextlib.suppress(OSError):
            flag = self.local / name
            flag.touch() if is_set else flag.unlink()

    @property
    def detach_request(self) -> Path:
        """Its presence tells the probes that were attached to stop."""
        return self.local / "detach"

    def attached_mark(self, pid: int) -> Path:
        """There for as long as that process has its probe."""
        return self.local / f"attached-{pid}"

    @property
    def limits(self) -> Path:
        return self.local / "room"

    @property
    def live_view(self) -> Path:
        """The monitor's latest rendering. The last one outlives the scratch folder, until it has been shown."""
        return self.path / ".view.json"

    def report_label(self, share: bool) -> str | None:
        """The report's path as the user should see it, if there is a report."""
        if not self.report.exists():
            return None
        if self.report.is_relative_to(self.manifest.directory) and len(Path(self.manifest.directory).parts) > 2:
            return str(self.report.relative_to(self.manifest.directory))
        return str(Path(*self.report.parts[-2:]) if share else self.report)

    def journals(self) -> list[str]:
        """Empty if the folder is gone. The monitor asks several times a second, for which pathlib is too slow."""
        try:
            return sorted(os.path.join(self.path, name) for name in os.listdir(self.path) if name.endswith(".jsonl"))
        except FileNotFoundError:
            return []

    def journal(self, writer: str) -> "Journal":
        return Journal(self.path / f"{writer}.jsonl", self._note_disk_fault)

    def local_journal(self, writer: str) -> "Journal":
        """For a process that must write at once. The monitor carries it to the run folder."""
        return Journal(self.local / f"{writer}.jsonl", self._note_disk_fault)

    def now_s(self) -> float:
        return self.clock.now_s()

    def _note_disk_fault(self, error: OSError) -> Note:
        cause = error.strerror or type(error).__name__
        with contextlib.suppress(OSError):
            files.replace_file(self.local / _DISK_FAULT, cause)
        return Note(self.now_s(), "writing_failed", cause)


class Journal:
    """One process's records. `add` only queues, so a training step that calls it does not wait for the disk."""

    def __init__(self, path: Path, failed: Callable[[OSError], Record]) -> None:
        """`failed` is called for the first write that the disk refuses, and gives the record that will tell of it."""
        self._path, self._failed = path, failed
        self._queued: collections.deque[Record] = collections.deque(maxlen=10_000)
        self._unwritten, self._has_failed = bytearray(), False
        self._lock = allocate_lock()

    def add(self, record: Record) -> None:
        self._queued.append(record)

    def flush(self) -> bool:
        """False if the disk refused. The records then wait for the next call, since a full disk may be emptied."""
        with self._lock:
            try:
                if self._unwritten:
                    files.append(self._path, self._unwritten)
                if lines := [encode_record(self._queued.popleft()) for _ in range(len(self._queued))]:
                    self._unwritten += "".join(lines).encode()
                    files.append(self._path, self._unwritten)
            except OSError as error:
                if not self._has_failed:
                    self._has_failed = True
                    self._unwritten += encode_record(self._failed(error)).encode()
                return False
        return True

    def write(self, record: Record) -> bool:
        self.add(record)
        return self.flush()


def size_of(folder: Path) -> int:
    total_bytes = 0
    for inner, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(OSError):  # a run in progress replaces its files
                total_bytes += os.lstat(os.path.join(inner, name)).st_size
    return total_bytes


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
