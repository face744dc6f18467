"""Why a run died, where only its recording can tell. The reasons that a log can show stand with their rules."""

from paddlemem.core.i18n import N_
from paddlemem.crashlog.rules.host import lacking_ram
from paddlemem.crashlog.rules.rule import Reason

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
KILLED_AT_LIMIT = lacking_ram(
    N_("The process was killed with RAM at its limit. The system's own count does not confirm why.")
)
KILLED_FROM_OUTSIDE = Reason(
    N_("The process was killed from outside while there was RAM to spare. It did not run out."),
    N_("Look for a kernel restart, a time limit, or someone's kill command."),
)
VANISHED = Reason(
    N_("The process ended without a message while there was no sign of RAM running out."),
    N_("Look for a kernel restart, a kill command, or os._exit in the code."),
)
HUNG = Reason(
    N_("The process met a fatal error, and hangs instead of ending."),
    N_("End it with kill -9, or restart the kernel."),
)
HUNG_ON_LOADER = Reason(
    N_("The dataset raised an exception in the loader's thread, and training waits for it for ever."),
    N_("End it with kill -9, or restart the kernel. Then repair or drop the sample."),
)
