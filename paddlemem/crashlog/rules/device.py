"""The memory of a GPU, an XPU, an NPU or another device."""

import re

from paddlemem.core.i18n import N_
from paddlemem.crashlog.figures import size_in
from paddlemem.crashlog.rules import host, native, process
from paddlemem.crashlog.rules.rule import Context, Reason, Rule, Strength, size

_SMALL_BYTES, _ADDRESS_SPACE_BYTES = 128 * 2**20, 2**48
_DEVICE = r"(?P<family>[A-Za-z_]{2,20})(?: Virtual Memory)?[:\s]{1,9}(?P<index>\d{1,3})"
_MAKING_CONTEXT = re.compile(
    r"DeviceContext::\w*DeviceContext\(|GPUContext::(?:Impl::)?(?:Init|PartialInit)|cuda(?:SetDevice|StreamCreate)|SetDeviceId"
    r"|at [\[(]?\S{0,200}(?:device_context|gpu_resources|gpu_context|cuda_stream)\.(?:cc|h)|set_device\("
)
_MAKING_WEIGHTS = re.compile(r"startup_prog|create_parameter|initializer[/\\.]")
_DEVICE_ALLOCATOR = (
    r"\b(?:CUDA(?:Managed|VirtualMem)?|StreamSafe\w{1,20}|GPU|XPU|NPU|Custom)Allocator::Alloc|ReallocWorkspace"
)
_GPU_FIGURES = re.compile(r"(\d{3,6}) ?MiB ?[/,] +(\d{4,6}) ?MiB")
_IN_INFERENCE = N_(
    "Use a smaller batch, and limit the size of the inputs. Make the Predictor once, with enable_memory_optim(). "
    "Each process has its own copy of the model, so check with nvidia-smi how many share the GPU."
)


def is_seen_full(context: Context) -> bool:
    """By nvidia-smi, after the failure."""
    return any(int(used) > 0.9 * int(total) for used, total in _GPU_FIGURES.findall(context.after))


def _is_early_and_small(context: Context) -> bool:
    return not context.has_run and size_in(context.groups.get("size", "0")) <= _SMALL_BYTES


def _was_taken(context: Context) -> bool:
    is_context = "size" not in context.groups and _MAKING_CONTEXT.search(context.before + context.after[:1000])
    is_first_weight = _is_early_and_small(context) and _MAKING_WEIGHTS.search(context.before)
    return not context.has_run and bool(is_context or is_seen_full(context) or is_first_weight)


RULES = (
    Rule(FULL := Reason(
        N_("The device had too little free memory for an allocation."),
        N_("Lower the batch or the input size, or use AMP. Evaluate under paddle.no_grad()."),
        ("batch",),
        _IN_INFERENCE,
    ), "device-oom", Strength.MESSAGE, (
        rf"Out of memory error on (?!CPU){_DEVICE}\.(?: Cannot allocate {size()})?"
        rf"(?:[^.]{{0,80}}?, {size('used')} memory has been)?(?:[^.]{{0,80}}?is only {size('available')})?",
        rf"Cannot allocate {size()} (?:CUDA managed )?(?:memory on|in) (?!CPU){_DEVICE}"
        rf"(?:, available {size('available')})?",
        rf"Cannot malloc {size()} (?:GPU|NPU|MLU|XPU) memory",
        r"CUDA error\(2\)", r"Cuda error\(2\)", r"CUDA error: out of memory", r"CUDA out of memory", r"Hip error\(2\)",
        r"cudaErrorMemoryAllocation\b", r"CUDA_ERROR_OUT_OF_MEMORY", r"Cuda failure (?:2 )?'out of memory",
        r"hipErrorOutOfMemory", r"hipErrorMemoryAllocation", r"out of memory at [\[(]", r"Cuda Error: out of memory",
        r"Check failed: cudaSuccess == \w{1,20} \(0 vs\. 2\)", r"Fail to allocate GPU memory (?P<size>\d{1,20}) bytes",
        r"CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOC",
        # TensorRT, Kunlunxin, Ascend and Cambricon.
        r"Cuda Runtime \(out of memory", r"Cuda Error in \w{1,30}: 2 \(out of memory", r"OutOfMemory \(no further",
        r"XPU API return wrong value\[-?\d{1,5}\], no enough memory", r"XPU has no enough memory", r"XPUERR_NOMEM",
        r"NO_ENOUGH_WORKSPACE", r"ACL error, the error code is : 207001", r"ACL_ERROR_RT_MEMORY_ALLOCATION",
        r"EL0004:", r"NPU out of memory", r"cnrtErrorNoMem", r"CN_MEMORY_ERROR_OUT_OF_MEMORY",
    )),
    Rule(Reason(
        N_("The size that was asked for is more than any machine has, so a shape was computed wrongly."),
        N_("Look for an input that is empty or too short for the model, which makes a dimension negative. "
           "If there is none, try another version of Paddle."),
    ), "other-crash", is_certain=False, narrows=(FULL, host.FULL), when=lambda context: (
        size_in(context.groups.get("size", "0")) >= _ADDRESS_SPACE_BYTES
    )),
    # CUDA reports pinned memory with the same error as its own.
    Rule(host.PINNED, "host-oom", narrows=(FULL,), when=lambda context: (
        context.shows(r"pinned_allocator\.cc|PinnedAllocator::Alloc")
    )),
    # The summary that names the memory is often cut off.
    Rule(FULL, "device-oom", narrows=(host.FULL, process.EXCEPTION, process.EXIT), when=lambda context: (
        not context.groups and context.shows(_DEVICE_ALLOCATOR) and not context.shows("std::bad_alloc")
    )),
    Rule(FULL, "device-oom", is_certain=False, narrows=(host.FULL,), when=lambda context: (
        context.after.startswith("MemoryError") and context.shows(r"(?:GPU|CUDADevice|XPU|Custom)Context")
    )),
    Rule(FULL, "device-oom", is_certain=False, narrows=(process.EXCEPTION, process.EXIT, native.SIGNAL),
         when=lambda context: context.shows(r"ResourceExhaustedError|allocation::BadAlloc")),
    Rule(LIBRARY_FULL := Reason(
        N_("cuBLAS or cuDNN could not get memory, or could not start. That most often means that the GPU is full."),
        N_("Check the GPU with nvidia-smi, and lower the batch. If it has free memory, Paddle's build does not match "
           "this CUDA."),
        ("batch",),
    ), "device-oom", Strength.HINT, (
        r"CUBLAS_STATUS_(?:NOT_INITIALIZED|ALLOC_FAILED)", r"CUDNN_STATUS_(?:NOT_INITIALIZED|ALLOC_FAILED)",
        r"CUBLAS error\([13]\)", r"CUDNN error\((?:1|2|1001)\)",
    ), is_certain=False),
    Rule(TAKEN := Reason(
        N_("The device was full before training began, so another process probably holds it."),
        N_("A smaller batch will not help. Look for that process, often an old kernel, with nvidia-smi, or choose "
           "another GPU. If the GPU is free, the weights alone are too large, or RAM is too short for CUDA's context."),
    ), "device-occupied", is_certain=False, narrows=(FULL, LIBRARY_FULL), when=_was_taken),
    Rule(FULL_EARLY := Reason(
        N_("The device ran out of memory, and no step is seen before that."),
        N_("See with nvidia-smi whether another process holds the GPU. If not, lower the batch or the input size."),
        ("batch",),
        _IN_INFERENCE,
    ), "device-oom", is_certain=False, narrows=(FULL,), when=_is_early_and_small),
    Rule(Reason(
        N_("The GPU had less free memory than Paddle's old allocator takes at once, which by default is 92% of it."),
        N_("Start with FLAGS_fraction_of_gpu_memory_to_use=0.1, so that it takes smaller chunks. "
           "See with nvidia-smi whether another process holds the GPU."),
    ), "device-oom", Strength.MESSAGE, (
        r"allocating <= available(?: failed, (?P<size>\d{1,20}) > (?P<available>\d{1,20}))?",
        r"Insufficient GPU memory to allocation", r"Not enough available GPU memory",
        r"alloc_bytes(?<=available_to_alloc.>=.alloc_bytes)",
    ), is_certain=False),
    Rule(PLUG_IN_FAILED := Reason(
        N_("The device's plug-in failed without saying why. It does that when it is out of memory."),
        N_("See whether a smaller batch runs."),
        ("batch",),
    ), "device-oom", Strength.HINT, (r"CustomDevice error, the error code is : 2\b",), is_certain=False),
    Rule(Reason(
        N_("The device refused this process: another has it in exclusive mode."),
        N_("Find that process with nvidia-smi, or choose another GPU with CUDA_VISIBLE_DEVICES."),
    ), "device-occupied", Strength.MESSAGE, (
        r"busy or unavailable(?<=is/are.busy.or.unavailable)", r"all CUDA-capable devices are busy",
        r"CUDA error\(46\)", r"Cuda error\(46\)",
    )),
)  # fmt: skip
