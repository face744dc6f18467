"""Finds the native function, and its library, that allocates most of what survives below a Python stack."""

import os
import re
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from paddlemem.core.run.records import NativeFrame
from paddlemem.core.run.user_code import RawFrame, UserCode
from paddlemem.monitor.captures.frames import RawStack

if TYPE_CHECKING:
    from memray._memray import TemporalAllocationRecord

_MOST_RECORDS, _MOST_STACKS = 200, 8
_MOST_FRAMES, _LONGEST_NAME = 32, 160
# These hand out memory for their caller, or only pass a call on.
_ALLOCATOR = re.compile(
    r"operator new|(?:\w+ )?(?:std|__gnu_cxx)::[^ ]*$|memray::|_*(?:libc_)?(?:str|[mc]|re)(?:n?dup|alloc)$"
    r"|.*(?:Allocator|::Alloc(?:ate\w*|Shared)?|::mutable_data|::(?:aligned_)?malloc)(?:::|$)"
)
_RUNTIME_LIBRARY = re.compile(r"(?:libc|libstdc\+\+|ld-linux[^.]*|_memray|libffi|_ctypes)[.-]")
_PYTHON_LIBRARY = re.compile(r"(?:lib)?python\d")
_SYSTEM_FOLDERS = ("/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/", "/usr/local/cuda")
_BRACKETS = re.compile(r"<[^<>]*>|\([^()]*\)")
_DUMPED = re.compile(
    rb"NATIVE_FRAME_ID ip=(?P<address>\S+) index=(?P<caller>\d+)|SEGMENT (?P<offset>\S+) (?P<size>\w+)"
    rb"|SEGMENT_HEADER filename=(?P<file>.*) num_segments=\d+ addr=(?P<base>\S+)"
)


class Survivors(NamedTuple):
    stack: RawStack
    size_bytes: int
    record: "TemporalAllocationRecord"


def native_stacks(
    capture: Path, survivors: Sequence[Survivors], code: UserCode
) -> dict[RawStack, tuple[tuple[NativeFrame, ...], int]]:
    largest = sorted((each for each in survivors if each.size_bytes), key=lambda each: -each.size_bytes)[:_MOST_RECORDS]
    files = _library_files(capture, {each.record.native_stack_id for each in largest}) if largest else {}
    sizes: dict[RawStack, Counter[NativeFrame]] = defaultdict(Counter)
    heaviest: dict[tuple[RawStack, NativeFrame], tuple[NativeFrame, ...]] = {}
    for stack, size_bytes, record in largest:
        if frames := _below_python(record.native_stack_trace(), files.get(record.native_stack_id, []), code):
            python_stack = tuple(frame for frame in stack if frame[1].endswith(".py") or code.has(frame[1]))
            sizes[python_stack][frames[-1]] += size_bytes
            heaviest.setdefault((python_stack, frames[-1]), frames)
    found = {stack: by_function.most_common(1)[0] for stack, by_function in sizes.items()}
    chosen = sorted(found, key=lambda stack: -sizes[stack].total())[:_MOST_STACKS]
    return {stack: (heaviest[stack, found[stack][0]], sizes[stack].total()) for stack in chosen}


def _below_python(innermost_first: Sequence[RawFrame], files: list[str], code: UserCode) -> tuple[NativeFrame, ...]:
    """Outermost first, up to the function that asked for the memory."""
    frames: list[NativeFrame] = []
    is_paired = True
    for (function, source, _), file in zip(innermost_first, [*files, *[""] * len(innermost_first)], strict=False):
        file = file if is_paired or not frames else ""
        # Debug information adds a frame for each inlined call, after which frames and addresses may not pair up.
        is_paired &= source == "<unknown>"
        name, library = "" if function == "<unknown>" else _without_brackets(function), os.path.basename(file)
        if _PYTHON_LIBRARY.match(library) or name.lstrip("_").startswith("Py"):
            break
        if frames or not (_RUNTIME_LIBRARY.match(library) or _ALLOCATOR.match(name)):
            is_installed = os.path.normpath(file).startswith((*code.library_folders, *_SYSTEM_FOLDERS))
            frames.append(NativeFrame(name[:_LONGEST_NAME], library, is_installed))
    return tuple(reversed(frames[:_MOST_FRAMES]))


def _without_brackets(function: str) -> str:
    """And without the return type, which a template's name begins with."""
    function = function.replace("(anonymous namespace)::", "")
    while (shorter := _BRACKETS.sub("", function)) != function:
        function = shorter
    words = function.partition(" [clone")[0].replace(" const", "").partition("::{lambda")[0].split()
    return function.strip() if function.startswith("operator") or not words else words[-1]


def _library_files(capture: Path, stack_ids: Collection[int]) -> dict[int, list[str]]:
    """For each address of those stacks, innermost first. memray tells addresses only in its dump of a capture."""
    command = [sys.executable, "-c", "import memray, sys; memray.dump_all_records(sys.argv[1])", str(capture)]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), "PYTHONUNBUFFERED": ""}
    nodes, segments, file, base, last = [(0, 0)], [], "", 0, max(stack_ids)
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as dump:
        for match in filter(None, map(_DUMPED.match, dump.stdout or ())):
            if match["address"]:
                nodes.append((_number(match["address"]), int(match["caller"])))
            elif match["base"]:
                file, base = os.fsdecode(match["file"]), _number(match["base"])
            else:
                start = base + _number(match["offset"])
                segments.append((range(start, start + _number(match["size"])), file))
            if len(nodes) > last:
                break
        dump.kill()

    def files_of(node: int) -> list[str]:
        files = []
        while 0 < node < len(nodes):
            address, node = nodes[node]
            files.append(next((file for addresses, file in segments if address in addresses), ""))
        return files

    return {stack_id: files_of(stack_id) for stack_id in stack_ids}


def _number(pointer: bytes) -> int:
    return 0 if pointer == b"(nil)" else int(pointer, 16)
