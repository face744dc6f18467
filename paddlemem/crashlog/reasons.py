"""Why a run died, and what to do next. These are the reasons that more than one rule or module refers to."""

from dataclasses import dataclass

from paddlemem.core.i18n import N_


@dataclass(frozen=True)
class Reason:
    why: str
    next_step: str = ""


CLEAN = Reason(
    N_("The log shows no failure."),
    N_('If the run did die, it was killed without a message. See whether `dmesg` says "Out of memory".'),
)
NOTHING = Reason(
    N_("The text shows neither a failure nor training steps that paddlemem recognises."),
    N_("Give the whole log, with standard output and standard error."),
)
UNKNOWN = Reason(
    N_("The log reports an error that paddlemem has no rule for. Nothing in it points to memory."),
    N_("Start from the quoted line."),
)
DEVICE_FULL = Reason(
    N_("The device had too little free memory for an allocation."),
    N_("Lower the batch or the input size, or use AMP. Evaluate under paddle.no_grad()."),
)
DEVICE_TAKEN = Reason(
    N_("The device was full before training began, so another process probably holds it."),
    N_(
        "A smaller batch will not help. Look for that process, often an old kernel, with nvidia-smi, or choose "
        "another GPU. If the GPU is free, the weights alone are too large, or RAM is too short for CUDA's context."
    ),
)
MODEL_TOO_LARGE = Reason(
    N_("This run filled the device itself, while it made the model's parameters or the optimizer's state."),
    N_(
        "A smaller batch will not help. Use a smaller model, train fewer of its parameters, or use an optimizer "
        "with less state, such as SGD. In a notebook, restart the kernel to free earlier models."
    ),
)
DEVICE_SHARED = Reason(
    N_("The device ran out of memory while other processes held most of it."),
    N_("End those processes, or choose another GPU with CUDA_VISIBLE_DEVICES."),
)
PLUG_IN_FAILED = Reason(
    N_("The device's plug-in failed without saying why. It does that when it is out of memory."),
    N_("See whether a smaller batch runs."),
)
HOST_FULL = Reason(
    N_("An allocation in RAM failed."),
    N_("Use fewer workers or smaller inputs, and keep less in memory."),
)
OOM_KILLER = Reason(
    N_("The system ran out of RAM, and its out-of-memory killer ended the process."),
    N_("Use fewer workers or smaller inputs, and keep less in memory."),
)
KILLED = Reason(
    N_("A process was ended by SIGKILL. That is usually the out-of-memory killer, but may be a person."),
    N_('`dmesg` says "Out of memory" if it was. Run it again under paddlemem to see what grows.'),
)
KILLED_AT_LIMIT = Reason(
    N_("The process was killed with RAM at its limit. The system's own count does not confirm why."),
    N_("Use fewer workers or smaller inputs, and keep less in memory."),
)
KILLED_FROM_OUTSIDE = Reason(
    N_("The process was killed from outside while there was RAM to spare. It did not run out."),
    N_("Look for a kernel restart, a time limit, or someone's kill command."),
)
VANISHED = Reason(
    N_("The process ended without a message while there was no sign of RAM running out."),
    N_("Look for a kernel restart, a kill command, or os._exit in the code."),
)
SHM_FULL = Reason(
    N_("Shared memory could not be written, as happens when /dev/shm is full."),
    N_(
        "Check `df -h /dev/shm`. "
        "Enlarge it (docker run --shm-size=8g), or give the DataLoader use_shared_memory=False or fewer workers."
    ),
)
HEAP_DAMAGED = Reason(
    N_("Native code wrote outside its memory and damaged the heap. More memory will not help."),
    N_(
        "The damage may have been done before it was noticed. Check labels, boxes and indices against what the ops "
        "expect, such as boxes within 0 to 1. Run on the CPU with MALLOC_CHECK_=3 to fail nearer the cause."
    ),
)
BAD_DATA = Reason(
    N_("Reading or transforming a sample raised an exception. This is not a memory problem."),
    N_("Repair or drop the sample. Indexing the dataset directly shows the error with no DataLoader."),
)
INTERRUPTED = Reason(
    N_("The run was interrupted."),
)
STOPPED = Reason(
    N_("The process was told to stop from outside."),
    N_("Look for a time limit or a closed terminal. In a distributed job, read the other ranks' logs."),
)
SIGNAL = Reason(
    N_("Native code crashed. Nothing shows that memory ran out."),
    N_(
        "Check the inputs of the op for range, since a write out of bounds can crash later and elsewhere. "
        "Then check that Paddle's build matches the CPU, CUDA and cuDNN."
    ),
)
EXIT = Reason(
    N_("The program ended with a failure status, and no cause is known."),
    N_("Read the output before this, or in a distributed job each rank's workerlog."),
)
EXCEPTION = Reason(
    N_("An exception ended the run. It is none that paddlemem knows to be about memory."),
    N_("Start from its message and its line."),
)
WORKER_LOST = Reason(
    N_("A DataLoader worker died without an exception. That is usually the out-of-memory killer."),
    N_("Try fewer workers, and see what the dataset keeps. Run it again under paddlemem to see what grows."),
)
READER_HIDDEN = Reason(
    N_("The data reader failed, and the error that made it fail is not shown."),
    N_("Look earlier in the output, or index the dataset directly to see that error."),
)
PEER_FAILED = Reason(
    N_("This process lost its connection to another, which probably failed first."),
    N_("Run paddlemem diagnose on the launcher's whole log folder."),
)
RANK_SILENT = Reason(
    N_("This rank's log just ends, while the others were stopped. It was probably killed for RAM."),
    N_('The launcher prints "code -9" if it was killed. Run it again under paddlemem to see what grows.'),
)
HUNG = Reason(
    N_("The process met a fatal error, and hangs instead of ending."),
    N_("End it with kill -9, or restart the kernel."),
)
HUNG_ON_LOADER = Reason(
    N_("The dataset raised an exception in the loader's thread, and training waits for it for ever."),
    N_("End it with kill -9, or restart the kernel. Then repair or drop the sample."),
)
GUARD = Reason(
    N_("--guard stopped training between two steps, because the next would have passed the limit."),
    N_("The model is intact: save it now."),
)
