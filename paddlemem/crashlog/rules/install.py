"""An install that does not fit the machine."""

import re

from paddlemem.core.i18n import N_
from paddlemem.crashlog.rules import device, native, process
from paddlemem.crashlog.rules.rule import Context, Reason, Rule, Strength, shell_says

_RUN_CHECK = r"\brun_check\b|install_check|Running [Vv]erify"
_MAKING_HANDLE = r"cublasCreate|cudnnCreate|CublasHandleHolder|Init(?:Blas|Dnn)Handle|cuda_helper\.h|gpu_resources\.cc"


def _is_at_the_start(context: Context) -> bool:
    """A handle needs little memory, and `run_check` hardly any."""
    is_starting = re.match(r".{0,60}?(?:NOT_INITIALIZED|error\(1(?:001)?\))", context.after) or context.shows(
        _MAKING_HANDLE
    )
    return not (context.has_run or device.is_seen_full(context)) and bool(is_starting or context.shows(_RUN_CHECK))


RULES = (
    Rule(MISMATCH := Reason(
        N_("CUDA, cuBLAS or cuDNN failed before any step. That usually means that Paddle's build does not match them, "
           "the driver or the GPU."),
        N_("Install the build of Paddle for the CUDA version that nvidia-smi shows, or an older one that knows this "
           "GPU, in a new environment. Then try paddle.utils.run_check(). Also see that the GPU is not full."),
    ), "other-crash", is_certain=False, narrows=(device.LIBRARY_FULL,), when=_is_at_the_start),
    Rule(MISMATCH, "other-crash", Strength.MESSAGE, (
        r"no kernel image is available", r"CUDA driver version is insufficient", r"CUDNN_STATUS_ARCH_MISMATCH",
        r"CUBLAS_STATUS_ARCH_MISMATCH", r"PTX was compiled with an unsupported toolchain", r"invalid device function",
        r"CUDNN_STATUS_(?:SUBLIBRARY_)?VERSION_MISMATCH", r"CUDNN_STATUS_SUBLIBRARY_LOADING_FAILED",
    )),
    Rule(CALL_FAILED := Reason(
        N_("A call to cuBLAS or cuDNN failed, and does not say why. A GPU that is nearly full can cause that, and "
           "so can an earlier kernel's fault."),
        N_("See whether a smaller batch runs. If not, run with CUDA_LAUNCH_BLOCKING=1 or on the CPU to find the op."),
        ("batch",),
    ), "other-crash", Strength.HINT, (
        r"CUDNN_STATUS_(?:EXECUTION_FAILED|INTERNAL_ERROR|NOT_SUPPORTED|MAPPING_ERROR)(?!_DEVICE_ALLOC)",
        r"CUBLAS_STATUS_(?:INVALID_VALUE|EXECUTION_FAILED|INTERNAL_ERROR|NOT_SUPPORTED|MAPPING_ERROR)",
    ), is_certain=False),
    Rule(MISMATCH, "other-crash", is_certain=False, narrows=(CALL_FAILED,),
         when=lambda context: not context.has_run),
    Rule(MISMATCH, "other-crash", is_certain=False, narrows=(process.EXCEPTION,), when=lambda context: (
        context.shows(_RUN_CHECK) and context.shows(r"(?:CUBLAS|CUDNN|CUDA|Cuda) error\(")
    )),
    Rule(Reason(
        N_("A library of CUDA or cuDNN could not be loaded."),
        N_("Install the version that Paddle's build needs. Put its folder on LD_LIBRARY_PATH, or on Windows on PATH."),
    ), "other-crash", narrows=(native.SIGNAL, process.EXCEPTION, process.EXIT), when=lambda context: (
        not context.has_run and context.shows(
            r"Cannot load cudnn shared library|Could not (?:load|locate) (?:library )?(?:lib)?(?:cudnn|zlibwapi)"
            r"|dynamic library \(\S{0,99}?(?:cudnn|cublas)\S{0,40}\) that Paddle depends on is not configured"
        )
    )),
    Rule(INSTRUCTION := Reason(
        N_("The CPU lacks an instruction that this build of Paddle uses, such as AVX or AVX-512."),
        N_("If it happens at the import, install a build for this CPU; a virtual machine may hide AVX. If it happens "
           "as a Predictor is made, use switch_ir_optim(False), or another version of Paddle."),
    ), "other-crash", patterns=(
        *shell_says("Illegal instruction", "非法指令"), "zsh: illegal hardware instruction",
    ), is_fatal=True, signal="SIGILL"),
)  # fmt: skip
