"""RAM and shared memory."""

from paddlemem.core.i18n import N_
from paddlemem.crashlog.rules import process
from paddlemem.crashlog.rules.rule import Reason, Rule, Strength, shell_says, size


def lacking_ram(
    why: str, next_step: str = N_("Use fewer workers or a smaller batch, and keep less in memory.")
) -> Reason:
    in_inference = N_(
        "Use a smaller batch and smaller inputs, and make the Predictor once. If memory grows from request to request, "
        "turn oneDNN off or limit its cache with set_mkldnn_cache_capacity."
    )
    return Reason(why, next_step, ("workers", "batch"), in_inference)


RULES = (
    Rule(FULL := lacking_ram(N_("An allocation in RAM failed.")), "host-oom", Strength.MESSAGE, (
        rf"Unable to allocate {size()} for an array", r"Unable to allocate array with shape",
        r"Fail to alloc memory of (?P<size>\d{1,20}) size", r"Alloc (?P<size>\d{1,20}) error!",
        r"Fail to allocate CPU memory: size = (?P<size>\d{1,20})", r"Fail to allocate CPU memory",
        r"posix_memalign\([^\n]{1,80}?(?:\(12 vs\. 0\)|:\s?12 != 0|failed, 12 != 0)",
        r"Insufficient memory\) Failed to allocate (?P<size>\d{1,20}) bytes",
        rf"Out of memory error on CPU(?:[^.]{{0,9}}\. Cannot allocate {size()})?",
        r"Errno 12\] (?:Cannot allocate memory|无法分配内存)", r"fork: Cannot allocate memory",
        r"bad_alloc(?<=std::bad_alloc)", r"bad allocation(?<=:.bad.allocation)",
        r"OpenBLAS error: Memory allocation still failed", r"cannot allocate memory for thread-local data",
    )),
    Rule(FULL, "host-oom", Strength.HINT, exceptions=("MemoryError", "_ArrayMemoryError")),
    # Paddle raises this exception for a device too, and names the memory only below its C++ stack.
    Rule(FULL, "host-oom", is_certain=False, narrows=(FULL,), when=lambda context: (
        context.after.startswith("MemoryError") and "C++ Traceback" in context.after[:300]
    )),
    Rule(lacking_ram(
        N_("Windows refused memory, since RAM and the paging file together are used up."),
        N_("Use fewer workers or a smaller batch, close other programs, or enlarge the paging file."),
    ), "host-oom", Strength.MESSAGE, (
        r"WinError 1455\]", r"The paging file is too small", r"页面文件太小，无法完成操作",
    )),
    # Only a warning is printed. What follows is a crash on the null pointer, or a hang.
    Rule(PINNED := Reason(
        N_("Pinned memory was refused. That is RAM which is locked for copies to the GPU, and not the GPU's own."),
        N_("Its pool grows in large chunks, so the size that is shown misleads. Use fewer workers or a smaller batch, "
           "or give the DataLoader use_buffer_reader=False. WSL allows little of it."),
        ("workers", "batch"),
    ), "host-oom", Strength.MESSAGE, (
        r"Cannot allocate \d{1,20} bytes in (?:CUDA|GPU|NPU|XPU)PinnedPlace",
        r"Cannot malloc [\d.]{1,20} MB pinned memory",
        r"cudaHostAlloc failed", r"cudaMallocHost failed", r"hipHostMalloc failed", r"aclrtMallocHost failed",
    ), is_warning=True),
    Rule(lacking_ram(
        N_("Kubernetes evicted the pod, since its node was running out of RAM."),
    ), "host-oom", Strength.MESSAGE, (r"The node was low on resource: memory",), is_fatal=True),
    Rule(OOM_KILLER := lacking_ram(
        N_("The system ran out of RAM, and its out-of-memory killer ended the process."),
    ), "host-oom", Strength.MESSAGE, (
        r"Out of memory: Kill(?:ed)? process", r"Memory cgroup out of memory", r"invoked oom-killer",
        r"oom-kill:constraint", r"Detected [1-9]\d{0,4} oom.kill event", r"OOMKilled\b(?!\"?\s?[:=]\s?[Ff]alse)",
        r"killed by the OOM killer", r"Failed with result 'oom-kill'",
    ), is_fatal=True, signal="SIGKILL"),
    Rule(KILLED := lacking_ram(
        N_("A process was ended by SIGKILL. That is usually the out-of-memory killer, but may be a person."),
        N_('`dmesg` says "Out of memory" if it was. Then use fewer workers or a smaller batch, or look for a leak.'),
    ), "host-oom", patterns=(
        *shell_says("Killed", "已杀死"), r"killed by signal: Killed",
    ), is_certain=False, is_fatal=True, signal="SIGKILL"),
    Rule(process.WORKER_TIMEOUT, "other-crash", narrows=(KILLED,), when=process.has_timed_out),
    Rule(WORKER_LOST := Reason(
        N_("A DataLoader worker died without an exception. That is usually the out-of-memory killer."),
        N_("Try fewer workers, and see what the dataset keeps."),
        ("workers",),
    ), "host-oom", Strength.LOST_WORKER, (r"workers exit unexpectedly",), is_certain=False),
    Rule(KERNEL_DIED := Reason(
        N_("The kernel died without a message. That is most often RAM running out, but any crash looks so."),
        N_("Profile the cell. After the next death, %paddlemem last gives the cause."),
    ), "host-oom", Strength.EXIT, (
        r"kernel (?:for \S{1,200} )?appears to have died", r"restarting kernel \(\d/\d\)", r"The Kernel crashed while",
        r"内核似乎挂掉了", r"Kernel 崩溃",
    ), is_certain=False),
    Rule(GUARD := Reason(
        N_("--guard stopped training between two steps, because the next would have passed the limit."),
        N_("The model is intact: save it now."),
    ), "host-oom", Strength.MESSAGE, (r"guard stopped after step \d{1,12}: RAM", "停止了训练：内存")),
    Rule(GUARD, "device-oom", Strength.MESSAGE, (r"guard stopped after step \d{1,12}: device", "停止了训练：显存")),
    Rule(SHM_FULL := Reason(
        N_("Shared memory could not be written, as happens when /dev/shm is full."),
        N_("Check `df -h /dev/shm`. "
           "Enlarge it (docker run --shm-size=8g), or give the DataLoader use_shared_memory=False or fewer workers."),
        ("no_shm",),
    ), "shm-exhausted", Strength.MESSAGE, (
        r"Unexpected BUS error encountered in DataLoader", r"killed by signal: Bus error",
    ), is_certain=False, signal="SIGBUS"),
    Rule(SHM_FULL, "shm-exhausted", Strength.MESSAGE, (
        r"No space left on device\W{1,5}/(?:dev/shm|paddle_\d|psm_)",
        r"Memory map failed when (?:create|rebuild) shared",
        r"Error while creating shared memory segment", r"insufficient shared memory(?!\s\(shm\),)",
        r"Fruncate a file to a specified length failed", r"Truncate a file to a specified length failed",
    )),
    Rule(BUS_ERROR := Reason(
        N_("A bus error (exit code -7 or 135) ended the process. That usually means that /dev/shm is full."),
        N_("Check `df -h /dev/shm`. Enlarge it (docker run --shm-size=8g), since NCCL and the DataLoader's workers "
           "both use it. If it has space, look for a library or a mapped file that was cut short."),
        ("no_shm",),
    ), "shm-exhausted", patterns=shell_says("Bus error", "总线错误"), is_certain=False, is_fatal=True, signal="SIGBUS"),
)  # fmt: skip
