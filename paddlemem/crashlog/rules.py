"""What each message means. To teach a new one, add its pattern to a rule, or add a rule with its `Reason`.

A pattern begins with whole words of plain text, by which it is found in a large log. A space stands for any white
space. These named groups become facts: size, available, used, family, index, op, signal, code.
"""

import enum
import functools
import re
from dataclasses import dataclass
from typing import Literal

from paddlemem.core.i18n import N_
from paddlemem.crashlog import reasons
from paddlemem.crashlog.excerpt import Cue, words_in
from paddlemem.crashlog.reasons import Reason

# Public, as the JSON's `cause`.
Cause = Literal[
    "none", "host-oom", "device-oom", "device-occupied", "shm-exhausted", "heap-corruption", "illegal-device-access",
    "data-error", "other-crash", "interrupted", "hung",
]  # fmt: skip
CAUSE_TITLES: dict[Cause, str] = {
    "none": N_("No crash"),
    "host-oom": N_("Out of RAM"),
    "device-oom": N_("Out of device memory"),
    "device-occupied": N_("Device in use"),
    "shm-exhausted": N_("Shared memory full"),
    "heap-corruption": N_("Heap corruption"),
    "illegal-device-access": N_("Illegal device access"),
    "data-error": N_("Bad data"),
    "other-crash": N_("Crash"),
    "interrupted": N_("Stopped"),
    "hung": N_("Hung"),
}

# Within a set of characters a space stays one.
_SPACE = re.compile(r"(\\.|\[[^\]]*\])| ")


class Strength(enum.IntEnum):
    """The strongest sign decides, and of those the first."""

    EXIT = 1  # says only that something failed
    SYMPTOM = 2  # follows from something else, if the log shows that
    LOST_WORKER = 3
    EVENT = 4
    HINT = 5  # names memory, but not which
    MESSAGE = 6  # names the cause


@dataclass(frozen=True)
class Rule:
    reason: Reason
    cause: Cause
    strength: Strength
    patterns: tuple[str, ...] = ()
    exceptions: tuple[str, ...] = ()  # the types that mean the same
    is_certain: bool = True
    is_fatal: bool = False  # no process survives it
    signal: str | None = None

    @functools.cached_property
    def compiled(self) -> list[re.Pattern[str]]:
        loose = (_SPACE.sub(lambda match: match[1] or r"\s{1,40}", pattern) for pattern in self.patterns)
        return [re.compile(pattern, re.MULTILINE) for pattern in loose]

    @property
    def cues(self) -> list[Cue]:
        return [words_in(re.split(r"[\\(\[.]", pattern, maxsplit=1)[0]) for pattern in self.patterns]


def _size(name: str) -> str:
    return rf"(?P<{name}>\d{{1,20}}(?:\.\d{{0,9}})?\s?(?:[kKMGTPE]i?B|B|bytes))"


def _shell_says(*words: str) -> tuple[str, ...]:
    """As a shell reports a signal: alone on its line, or before the command."""
    before = r"(?<![\w'\"=-]{0})(?<![A-Za-z,][ ]{0})"
    after = r"(?=[ \t]{0,3}(?:$|\t|\v|```|\((?:core|核心)|[$#>] )|[ \t]{3}"
    after += r"|\s{1,40}(?:\S{0,200}python|nohup|\S{1,99}@\S{1,99}[:$]))"
    return tuple(each + before.format(each.replace(" ", ".")) + after for each in words)


_DEVICE = r"(?P<family>[A-Za-z_]{2,20})(?: Virtual Memory)?[:\s]{1,9}(?P<index>\d{1,3})"
_SIGNAL_TEXT = r"(?P<signal>[A-Z][a-z]+(?: (?:fault|error|instruction|point exception))?)"

RULES = (
    Rule(reasons.DEVICE_FULL, "device-oom", Strength.MESSAGE, (
        rf"Out of memory error on (?!CPU){_DEVICE}\.(?: Cannot allocate {_size('size')})?"
        rf"(?:[^.]{{0,80}}?, {_size('used')} memory has been)?(?:[^.]{{0,80}}?is only {_size('available')})?",
        rf"Cannot allocate {_size('size')} (?:CUDA managed )?memory on (?!CPU){_DEVICE}",
        rf"Cannot malloc {_size('size')} GPU memory",
        r"CUDA error\(2\)", r"Cuda error\(2\)", r"CUDA error: out of memory", r"CUDA out of memory", r"Hip error\(2\)",
        r"cudaErrorMemoryAllocation\b", r"CUDA_ERROR_OUT_OF_MEMORY", r"Cuda failure (?:2 )?'out of memory",
        r"CUDNN_STATUS_ALLOC_FAILED", r"CUBLAS_STATUS_ALLOC_FAILED", r"CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOC",
        r"out of memory at [\[(]", r"ACL error, the error code is : 207001",
    )),
    Rule(Reason(
        N_("The device refused this process: another has it in exclusive mode."),
        N_("Find that process with nvidia-smi, or choose another GPU with CUDA_VISIBLE_DEVICES."),
    ), "device-occupied", Strength.MESSAGE, (
        r"busy or unavailable(?<=is/are.busy.or.unavailable)", r"all CUDA-capable devices are busy",
        r"CUDA error\(46\)", r"Cuda error\(46\)",
    )),
    Rule(Reason(
        N_("cuBLAS or cuDNN could not start, which most often means that the GPU had no memory left."),
        N_("Check the GPU with nvidia-smi. If it has free memory, Paddle's build does not match this CUDA."),
    ), "device-oom", Strength.HINT, (
        r"CUBLAS_STATUS_NOT_INITIALIZED", r"CUBLAS error\(1\)", r"CUDNN_STATUS_NOT_INITIALIZED",
    ), is_certain=False),
    Rule(reasons.PLUG_IN_FAILED, "device-oom", Strength.HINT, (
        r"CustomDevice error, the error code is : 2\b",
    ), is_certain=False),
    Rule(reasons.HOST_FULL, "host-oom", Strength.MESSAGE, (
        rf"Unable to allocate {_size('size')} for an array", r"Unable to allocate array with shape",
        r"Fail to alloc memory of (?P<size>\d{1,20}) size", r"Alloc (?P<size>\d{1,20}) error!",
        r"Insufficient memory\) Failed to allocate (?P<size>\d{1,20}) bytes",
        rf"Out of memory error on CPU(?:[^.]{{0,9}}\. Cannot allocate {_size('size')})?",
        r"Errno 12\] (?:Cannot allocate memory|无法分配内存)", r"fork: Cannot allocate memory",
        r"bad_alloc(?<=std::bad_alloc)", r"bad allocation(?<=:.bad.allocation)", r"WinError 1455\]",
        r"The paging file is too small", r"页面文件太小，无法完成操作",
        r"OpenBLAS error: Memory allocation still failed",
    )),
    Rule(reasons.OOM_KILLER, "host-oom", Strength.MESSAGE, (
        r"Out of memory: Kill(?:ed)? process", r"Memory cgroup out of memory", r"invoked oom-killer",
        r"oom-kill:constraint", r"Detected [1-9]\d{0,4} oom.kill event", r"OOMKilled\b(?!\"?\s?[:=]\s?[Ff]alse)",
    ), is_fatal=True, signal="SIGKILL"),
    Rule(reasons.GUARD, "host-oom", Strength.MESSAGE, (r"guard stopped after step \d{1,12}: RAM", "停止了训练：内存")),
    Rule(reasons.GUARD, "device-oom", Strength.MESSAGE, (
        r"guard stopped after step \d{1,12}: device", "停止了训练：显存",
    )),
    Rule(reasons.HOST_FULL, "host-oom", Strength.HINT, exceptions=("MemoryError", "_ArrayMemoryError")),
    Rule(reasons.SHM_FULL, "shm-exhausted", Strength.MESSAGE, (
        r"Unexpected BUS error encountered in DataLoader", r"killed by signal: Bus error",
    ), is_certain=False, signal="SIGBUS"),
    Rule(reasons.SHM_FULL, "shm-exhausted", Strength.MESSAGE, (
        r"No space left on device\W{1,5}/(?:dev/shm|paddle_\d|psm_)",
        r"Memory map failed when (?:create|rebuild) shared",
        r"Error while creating shared memory segment", r"insufficient shared memory(?!\s\(shm\),)",
        r"Fruncate a file to a specified length failed", r"Truncate a file to a specified length failed",
    )),
    Rule(reasons.HEAP_DAMAGED, "heap-corruption", Strength.MESSAGE, (
        r"check_guards\(\) == true", r"CheckGuards\(\) == true",
    )),
    Rule(reasons.HEAP_DAMAGED, "heap-corruption", Strength.EVENT, (
        r"malloc\(\): (?:memory corr|corrupted|invalid|unsorted|unaligned|smallbin|largebin|mismatching)",
        r"malloc_consolidate\(\): \w", r"free\(\): (?:invalid|double free|corrupted|unaligned|too many)",
        r"realloc\(\): invalid", r"munmap_chunk\(\): invalid", r"mremap_chunk\(\): invalid",
        r"tcache_thread_shutdown\(",
        r"double free or corruption", r"corrupted (?:size vs\. prev_size|double-linked list)", r"sysmalloc: Assertion",
        r"Attempt to free invalid pointer", r"pointer being freed was not allocated",
    ), is_fatal=True),
    Rule(Reason(
        N_("A label or an id is outside the range that the model has. This is not a memory problem."),
        N_("Compare the data's largest label or id with the number of classes or the vocabulary's size."),
    ), "data-error", Strength.MESSAGE, (
        r"The value of label(?:\[\d{1,9}\])? expected >= 0", r"label value should (?:less than|>= 0)",
        r"Variable value \((?:input|index)\) of OP\([\w.]{0,40}?(?P<op>\w{1,30})\) expected >= 0",
    )),
    Rule(Reason(
        N_("A kernel on the device touched memory that is not its own. More memory will not help."),
        N_("Kernels run late, so the line shown is only where it was noticed. "
           "Check labels and indices for range, and run with CUDA_LAUNCH_BLOCKING=1 or on the CPU to find the op."),
    ), "illegal-device-access", Strength.MESSAGE, (
        r"an illegal memory access was encountered", r"unspecified launch failure", r"device-side assert triggered",
        r"CUDA error\(7(?:00|1[04-9])\)", r"Cuda error\((?:77|7(?:00|1[04-9]))\)", r"cudaErrorIllegalAddress\b",
        r"Assertion `[^`]{1,200}` failed\. (?:The index is out of bounds|Id should)",
    )),
    Rule(reasons.INTERRUPTED, "interrupted", Strength.EVENT, exceptions=("KeyboardInterrupt",)),
    Rule(reasons.KILLED, "host-oom", Strength.EVENT, (
        *_shell_says("Killed", "已杀死"), r"killed by signal: Killed",
    ), is_certain=False, is_fatal=True, signal="SIGKILL"),
    Rule(reasons.SIGNAL, "other-crash", Strength.EVENT, (
        *_shell_says("Segmentation fault", "段错误"), r"Unexpected segmentation fault encountered in DataLoader",
        r"Windows fatal exception: access violation",
    ), is_fatal=True, signal="SIGSEGV"),
    Rule(reasons.SIGNAL, "other-crash", Strength.EXIT, _shell_says("Aborted", "已放弃"),
         is_fatal=True, signal="SIGABRT"),
    Rule(reasons.SIGNAL, "other-crash", Strength.EVENT, _shell_says("Bus error", "总线错误"),
         is_fatal=True, signal="SIGBUS"),
    Rule(reasons.SIGNAL, "other-crash", Strength.EVENT, _shell_says("Illegal instruction", "非法指令"),
         signal="SIGILL"),
    Rule(reasons.SIGNAL, "other-crash", Strength.EVENT, _shell_says("Floating point exception"), signal="SIGFPE"),
    Rule(reasons.STOPPED, "interrupted", Strength.SYMPTOM, (
        *_shell_says("Terminated", "已终止"), r"DUE TO TIME LIMIT",
    ), is_fatal=True, signal="SIGTERM"),
    # These are judged by the signal or the exit code that they name.
    Rule(reasons.SIGNAL, "other-crash", Strength.EVENT, (
        r"FatalError: `?(?P<signal>[A-Z][a-z ]{5,30}?)`? is detected", r"received by PID(?<=\).received.by.PID)",
        rf"killed by signal: {_SIGNAL_TEXT}", rf"Fatal Python error: {_SIGNAL_TEXT}",
        r"died with <Signals\.(?P<signal>\w+)",
        r"terminated with signal (?P<signal>SIG\w+)", r"Terminating with signal (?P<signal>\d{1,2})",
    ), is_fatal=True),
    Rule(reasons.EXIT, "other-crash", Strength.EXIT, (
        r"exit (?:code|status):? (?P<code>-?\d{1,10})\b", r"Exit [Cc]ode:? (?P<code>-?\d{1,10})\b",
        r"exited with code (?P<code>-?\d{1,10})\b", r"code (?P<code>-?\d{1,3}) log \S",
        r"echo \$\? (?P<code>\d{1,3})\b", r"退出代码(?:为)?\s?(?P<code>-?\d{1,10})",
    ), is_certain=False),
    Rule(Reason(
        N_("The process waited too long for another."),
        N_("Read the other ranks' or workers' output: one of them died, or is slow."),
    ), "hung", Strength.SYMPTOM, (
        r"Watchdog caught collective operation timeout", r"Find timeout task", r"DataLoader timed out after",
    ), is_certain=False),
    Rule(reasons.WORKER_LOST, "host-oom", Strength.LOST_WORKER, (r"workers exit unexpectedly",), is_certain=False),
    Rule(reasons.READER_HIDDEN, "data-error", Strength.SYMPTOM, (
        r"Blocking queue is killed", r"Your reader has raised an exception", r"reader thread raised an exception",
        r"fail to map (?:op|\w{1,9} transform) \[(?P<op>[A-Za-z0-9]{1,60})", r"error happened with msg",
    ), is_certain=False),
    Rule(reasons.PEER_FAILED, "other-crash", Strength.SYMPTOM, (
        r"NCCL error\(\d", r"Connection (?:reset|closed) by peer", r"TCP (?:send|receive) error",
    ), ("BrokenPipeError", "ConnectionResetError", "ConnectionRefusedError", "EOFError"), is_certain=False),
    Rule(Reason(
        N_("The kernel died without a message. That is most often RAM running out, but any crash looks so."),
        N_("Put %%paddlemem above the cell: after the next death, %paddlemem last gives the cause."),
    ), "host-oom", Strength.EXIT, (
        r"kernel (?:for \S{1,200} )?appears to have died", r"restarting kernel \(\d/\d\)", r"The Kernel crashed while",
    ), is_certain=False),
    Rule(reasons.EXIT, "other-crash", Strength.EXIT, (
        r"terminate called (?:after throwing|without an active)", r"Pod failed", r"Container failed !",
        r"ABORT!!! Out of all", r"exited unexpectedly with code", r"Check failure stack trace",
    ), ("Empty", "CalledProcessError", "DeadKernelError"), is_certain=False),
)  # fmt: skip

UNKNOWN_EXCEPTION = Rule(reasons.EXCEPTION, "other-crash", Strength.EVENT)
DATA_EXCEPTION = Rule(reasons.BAD_DATA, "data-error", Strength.EVENT)

_BY_SIGNAL = {
    "SIGKILL": Rule(reasons.KILLED, "host-oom", Strength.EVENT, is_certain=False, is_fatal=True),
    "SIGINT": Rule(reasons.INTERRUPTED, "interrupted", Strength.EVENT, is_fatal=True),
    "SIGTERM": Rule(reasons.STOPPED, "interrupted", Strength.SYMPTOM, is_fatal=True),
    "SIGHUP": Rule(reasons.STOPPED, "interrupted", Strength.EVENT, is_fatal=True),
    **dict.fromkeys(
        ("SIGUSR1", "SIGUSR2", "SIGALRM", "SIGXCPU", "SIGQUIT"),
        Rule(reasons.STOPPED, "interrupted", Strength.EVENT, is_fatal=True),
    ),
    # An abort has a reason, which is usually printed.
    "SIGABRT": Rule(reasons.SIGNAL, "other-crash", Strength.LOST_WORKER, is_fatal=True),
    "0xC0000374": Rule(reasons.HEAP_DAMAGED, "heap-corruption", Strength.EVENT, is_fatal=True),
    "0xC0000017": Rule(reasons.HOST_FULL, "host-oom", Strength.EVENT, is_fatal=True),
    "0xC000013A": Rule(reasons.INTERRUPTED, "interrupted", Strength.EVENT, is_fatal=True),
}
_ANY_SIGNAL = Rule(reasons.SIGNAL, "other-crash", Strength.EVENT, is_fatal=True)

CUES = frozenset([*(cue for rule in RULES for cue in rule.cues), words_in("Traceback most recent")])


def rule_for_signal(name: str) -> Rule:
    return _BY_SIGNAL.get(name, _ANY_SIGNAL)
