"""Faults in native code, on the host and on a device."""

from paddlemem.core.i18n import N_
from paddlemem.crashlog.rules import process
from paddlemem.crashlog.rules.rule import Reason, Rule, Strength, shell_says

_SIGNAL_TEXT = r"(?P<signal>[A-Z][a-z]+(?: (?:fault|error|instruction|point exception))?)"

RULES = (
    Rule(SIGNAL := Reason(
        N_("Native code crashed. Nothing shows that memory ran out."),
        N_("If it was in an op, check its inputs for range, since a write out of bounds can crash later and elsewhere. "
           "If it was at the start, check the install with paddle.utils.run_check()."),
        in_inference=N_("Give each thread its own Predictor, from clone(). If it has one, turn off oneDNN and then "
                        "switch_ir_optim, and check the install with paddle.utils.run_check()."),
    ), "other-crash", patterns=(
        *shell_says("Segmentation fault", "段错误"), r"Unexpected segmentation fault encountered in DataLoader",
        r"Windows fatal exception: access violation",
    ), is_certain=False, is_fatal=True, signal="SIGSEGV"),
    Rule(SIGNAL, "other-crash", Strength.EXIT, (*shell_says("Aborted", "已放弃"), "zsh: abort"),
         is_certain=False, is_fatal=True, signal="SIGABRT"),
    Rule(SIGNAL, "other-crash", patterns=shell_says("Floating point exception", "浮点数例外"),
         is_certain=False, is_fatal=True, signal="SIGFPE"),
    # These are judged by the signal that they name.
    Rule(SIGNAL, "other-crash", patterns=(
        r"FatalError: `?(?P<signal>[A-Z][a-z ]{5,60}?)`? is detected", r"received by PID(?<=\).received.by.PID)",
        rf"killed by signal: {_SIGNAL_TEXT}", rf"Fatal Python error: {_SIGNAL_TEXT}",
        r"died with <Signals\.(?P<signal>\w+)", r"interrupted by signal (?P<signal>\d{1,2})\b",
        r"terminated with signal (?P<signal>SIG\w+)", r"Terminating with signal (?P<signal>\d{1,2})",
        # gunicorn, Open MPI, MPICH, Slurm and supervisord.
        r"was sent (?P<signal>SIG(?!TERM|HUP|INT|QUIT)\w+)",
        r"was terminated due to signal (?P<signal>(?!15|1\b)\d{1,2})",
        r"exited on signal (?P<signal>\d{1,2})", r"KILLED BY SIGNAL: (?P<signal>\d{1,2})",
        r"EXIT STRING: [\w ]{1,40} \(signal (?P<signal>\d{1,2})\)",
        r"srun: error: \S{1,99} tasks? [\d,-]{1,40}: " + _SIGNAL_TEXT + "$",
        r"terminated by (?P<signal>SIG\w+)[^\n]{0,20}; not expected",
    ), is_certain=False, is_fatal=True),
    Rule(process.WORKER_TIMEOUT, "other-crash", narrows=(SIGNAL,), when=process.has_timed_out),
    Rule(Reason(
        N_("Native code divided a whole number by zero. In Paddle that usually means an empty tensor."),
        N_("Check that no batch or input has a dimension of 0, and that the dataset has at least one whole batch."),
    ), "other-crash", is_certain=False, narrows=(SIGNAL,), when=lambda context: context.signal == "SIGFPE"),
    Rule(HEAP_DAMAGED := Reason(
        N_("Native code wrote outside its memory and damaged the heap. More memory will not help."),
        N_("The damage may have been done before it was noticed. Check labels, boxes and indices against what the ops "
           "expect, such as boxes within 0 to 1. Run on the CPU with MALLOC_CHECK_=3 to fail nearer the cause."),
        in_inference=N_("Give each thread its own Predictor, from clone(). If it has one, turn off oneDNN, and check "
                        "that each input has the shape and the type that the model was exported with."),
    ), "heap-corruption", patterns=(
        r"malloc\(\): (?:memory corr|corrupted|invalid|unsorted|unaligned|smallbin|largebin|mismatching)",
        r"malloc_consolidate\(\): \w", r"free\(\): (?:invalid|double free|corrupted|unaligned|too many)",
        r"realloc\(\): invalid", r"munmap_chunk\(\): invalid", r"mremap_chunk\(\): invalid",
        r"tcache_thread_shutdown\(",
        r"double free or corruption", r"corrupted (?:size vs\. prev_size|double-linked list)", r"sysmalloc: Assertion",
        r"Attempt to free invalid pointer", r"pointer being freed was not allocated",
    ), is_fatal=True),
    Rule(HEAP_DAMAGED, "heap-corruption", Strength.MESSAGE, (r"check_guards\(\) == true", r"CheckGuards\(\) == true")),
    Rule(Reason(
        N_("It crashed in zlib, since Paddle and another package have each brought their own. This is not memory."),
        N_("Import the other package first, such as `import pyclipper` above `import paddle`. "
           "Or change Paddle's version: the reports are of 2.6."),
    ), "other-crash", is_certain=False, narrows=(SIGNAL, HEAP_DAMAGED), when=lambda context: (
        context.shows(r"\b(?:in|de)flate(?:Reset|Init|End|StateCheck)")
    )),
    # The assertion that a kernel prints is the better sign of the two.
    Rule(ILLEGAL_ACCESS := Reason(
        N_("A kernel on the device touched memory that is not its own. More memory will not help."),
        N_("Kernels run late, so the line shown is only where it was noticed. "
           "Check labels and indices for range, and run with CUDA_LAUNCH_BLOCKING=1 or on the CPU to find the op."),
        ("classes",),
        N_("Give each thread its own Predictor, from clone(), and check the inputs' ids and sizes against the model's. "
           "Run with CUDA_LAUNCH_BLOCKING=1 or on the CPU to find the op."),
    ), "illegal-device-access", Strength.MESSAGE, (
        r"an illegal memory access was encountered", r"unspecified launch failure", r"device-side assert triggered",
        r"CUDA error\(7(?:00|1[04-9])\)", r"Cuda error\((?:77|7(?:00|1[04-9]))\)", r"cudaErrorIllegalAddress\b",
        r"Assertion `[^`]{1,200}` failed\. The index is out of bounds",
    ), is_certain=False),
    Rule(Reason(
        N_("A tensor's shape and its memory disagree. That is not a lack of memory: it happens when threads share one "
           "Predictor."),
        N_("Give each thread its own Predictor, from clone(), or its own PaddleOCR object. "
           "Or hold a lock around each call."),
    ), "other-crash", Strength.MESSAGE, (
        r"dimension must be equal or less than the size of its memory", r"Tensor's dimension is out of bound",
    ), is_certain=False),
    Rule(Reason(
        N_("oneDNN failed to run an op, and does not say why. That happens when threads share one Predictor."),
        N_("Give each thread its own Predictor, from clone(), or hold a lock around each call. "
           "If there is one thread, turn oneDNN off."),
    ), "other-crash", Strength.HINT, (r"could not execute a primitive",), is_certain=False),
    Rule(Reason(
        N_("An op met a tensor that has no data. That is not a lack of memory."),
        N_("Run the startup program, load the weights and feed every input. If the tensor is a gradient, "
           "pass retain_graph=True to the first backward()."),
        in_inference=N_("Give each thread its own Predictor, from clone(), and set every input before each run."),
    ), "other-crash", Strength.MESSAGE, (r"Tensor holds no memory",), is_certain=False),
)  # fmt: skip
