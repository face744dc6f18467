"""C++ stacks as Paddle, glog and glibc print them, cut to the frames that say where the program was."""

import re
from collections.abc import Iterator, Sequence

_MOST_FRAMES = 6
_LONGEST_FRAME = 4000
_HEADING = re.compile(
    r"C\+\+ (Traceback) \(most recent call last\)|C\+\+ Call ?[Ss]tacks|Paddle Call Stacks|EnforceNotMet: (?=0\s)"
)
_STACK_END = re.compile(r"Error Message Summary|Python Call Stacks|PaddleCheckError")
_UNNUMBERED = re.compile(r"\((\w{1,4000})\+0x[\da-f]{1,16}\)\s?\[0x|@\s{1,20}0x[\da-f]{1,16} +([^\n@]{1,4000})")
_TEMPLATE_ARGUMENTS = re.compile(r"<[^<>]*>")
_NAME = re.compile(r"[A-Za-z_][\w:~]*(?:operator\(\))?")
_MANGLED_START = re.compile(r"_ZZ?N?[KVL]?")
_MANGLED_PART = re.compile(r"(\d{1,3})|([CD])[0-3]")
_PLUMBING = re.compile(
    r"""^(?:std|boost|google|pybind11|ThreadPool)(?:::|$) | ^_ | ^Py
    | ^(?:unknown|clone3?|start_thread|gsignal|raise|abort)$
    | ^execute_native | ^operator | GetTraceBack | GetCurrentTraceBack | EnforceNotMet | SignalHandle | ::allocation::
    | ::memory::(?:legacy::)?(?:Alloc|Free) | Kernel(?:Impl|CallHelper) | OpKernelRegistrar
    | DeviceContext::(?:Impl::)?Alloc
    | AllocateFrom | mutable_data | OpHandle | SSAGraphExecutor | OperatorWithKernel | OperatorBase | enforce::""",
    re.VERBOSE,
)
_OP = re.compile(
    r"(?:^|::)(?:(\w+?)__?ad_func|(\w+?)_final_state_dygraph_function|(\w+?)(?:Op|Cudnn|Raw)*Kernel|(\w+Grad)Node)(?:::|$)"
)


def native_frames(text: str) -> tuple[str, ...]:
    """Of the first stack in the text, innermost first."""
    heading = _HEADING.search(text)
    written = list(_numbered(_STACK_END.split(text[heading.end() :], maxsplit=1)[0])) if heading else []
    if heading and heading[1]:
        written.reverse()
    written = written or [glibc or glog for glibc, glog in _UNNUMBERED.findall(text)]
    names = (_function(frame) for frame in written)
    return tuple(dict.fromkeys(name for name in names if name and not _PLUMBING.search(name)))[:_MOST_FRAMES]


def op_in(frames: Sequence[str]) -> str | None:
    """Paddle's own name for it if that is in the stack, or else its kernel's."""
    found = [match for frame in frames if (match := _OP.search(frame))]
    best = min(found, key=lambda match: not match[1], default=None)
    return best[best.lastindex or 0] if best else None


def _numbered(stack: str) -> Iterator[str]:
    """By the numbers' order, since line breaks may be lost."""
    start, expected = None, None
    for match in re.finditer(r"(?<!\S)(\d{1,3})\s{1,9}(?:0x[\da-f]{1,16}p )?(?=[A-Za-z_])", stack):
        if expected is None or int(match[1]) == expected or stack[match.start() - 1] == "\n":
            if start is not None:
                yield stack[start : match.start()]
            start, expected = match.end(), int(match[1]) + 1
    if start is not None:
        yield stack[start:].partition("\n")[0]


def _function(frame: str) -> str:
    """Without its return type, template arguments and parameters."""
    if frame.startswith("_Z"):
        return _demangled(frame)
    text, count = frame[:_LONGEST_FRAME].replace("(anonymous namespace)::", ""), 1
    for _ in range(20):
        if count:
            text, count = _TEMPLATE_ARGUMENTS.subn("", text)
    names = _NAME.findall(re.split(r"[(<\n]", text, maxsplit=1)[0])
    return next((name for name in reversed(names) if "::" in name), names[-1] if names else "")


def _demangled(symbol: str) -> str:
    """Only the name is wanted. libstdc++'s demangler refuses a symbol that was cut short, and Windows lacks it."""
    parts: list[str] = []
    start = _MANGLED_START.match(symbol)
    at = start.end() if start else 0
    while part := _MANGLED_PART.match(symbol, at):
        at = part.end() + int(part[1] or 0)
        parts.append(symbol[part.end() : at] if part[1] else "~" * (part[2] == "D") + "".join(parts[-1:]))
        if "N" not in symbol[:4]:
            break
    return "::".join(parts)
