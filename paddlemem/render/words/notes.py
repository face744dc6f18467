"""What paddlemem could not measure, in words."""

from paddlemem.core.i18n import N_, Translator

# By the code that a `Note` has. Run folders store these codes, so they never change.
_NOTES = {
    "no_memray": N_("There is no memray, so lines come from tracemalloc, which sees no tensors or native memory."),
    "resizes_in_place": N_(
        "Your code resizes an array in place, which NumPy refuses under tracing, so no allocating lines are named. "
        "With refcheck=False they are."
    ),
    "other_profiler": N_("Another tool is using the hooks that paddlemem needs, so tracing of lines stopped."),
    "no_room_for_lines": N_("There is too little free disk space to trace lines."),
    "capture_unreadable": N_("One traced window could not be read."),
    "watcher_died": N_("The monitor process died, so the timeline has a gap."),
    "lines_failed": N_("Tracing of lines failed and was turned off."),
    "steps_failed": N_("Finding steps failed and was turned off."),
    "readings_failed": N_("Reading the process's memory failed and was turned off."),
    "heap_failed": N_("Reading the heap failed and was turned off."),
    "counters_failed": N_("Reading Paddle's counters failed and was turned off."),
    "sampling_failed": N_("Sampling the process tree failed and was turned off."),
    "writing_failed": N_("Writing to the run folder failed."),
    "slow_disk": N_("The run folder is on a slow disk, so the view lags and the timeline may have gaps."),
    "folder_deleted": N_("The run folder was deleted, so recording stopped. Your code is not affected."),
    "local_deleted": N_("paddlemem's temporary folder was deleted, so tracing of lines and of workers stopped."),
    "report_late": N_("The report is not ready. It will be in the run folder when the monitor has finished."),
    "update_failed": N_("An update of the live view failed and was skipped."),
    "visualdl_failed": N_("Writing VisualDL's log failed and was turned off."),
    "view_failed": N_("The view failed and was turned off."),
    "cut_short": N_("There were too many objects for a whole heap snapshot, so a holder may be missing."),
    "unprobed": N_(
        "One program has only a timeline. "
        "Lines and holders need Python 3.10 or later that imports Paddle and honours PYTHONPATH."
    ),
    "watched": N_("It was watched from outside. For the variable and the line, run: paddlemem attach {detail}"),
    "not_attached": N_("Some processes could not be attached to, and have only a timeline."),
    "reclaimable_failed": N_("Measuring the memory of malloc and oneDNN failed and was turned off."),
    "untested_python": N_(
        "paddlemem is not tested on this Python, so it takes no heap snapshots and names no holders. "
        "On a free-threaded one it traces no lines either."
    ),
    "untested_paddle": N_(
        "paddlemem is not tested on this Paddle, so ops are measured by its counters and not by its tracer, "
        "and a plug-in device's size is unknown."
    ),
    "counter_unusable": N_(
        "Paddle's counter of device memory went below zero, so it has lost counts. "
        "The driver's figure is used in its place, if there is one."
    ),
    "card_not_ours": N_(
        "The driver gives no size under this run's pids, so the whole GPU is shown and device memory is not judged."
    ),
    "status_unknown": N_("Its exit status could not be read from outside."),
    "holders_failed": N_("Taking heap snapshots failed and was turned off."),
    "types_failed": N_("Counting objects by type failed and was turned off."),
    "watchpoint_failed": N_("Watching for the storing line failed and was turned off."),
    "other_tracer": N_("A debugger or a coverage tool was tracing, so storing lines come from reading the source."),
    "workers_failed": N_("Profiling the workers failed and was turned off."),
    "caching": N_(
        "Paddle's reserved pool grew while allocated device memory stayed level. "
        "That is allocator caching or fragmentation, not a leak."
    ),
    "no_nvml": N_("NVIDIA's driver library (NVML) did not answer, so the GPU's size and other users are unknown."),
    "card_unknown": N_(
        "CUDA_VISIBLE_DEVICES does not lead to the GPU in use, so its size and other users are unknown."
    ),
    "card_guessed": N_("The GPUs differ, so which one Paddle uses is a guess. Set CUDA_DEVICE_ORDER=PCI_BUS_ID."),
    "card_lost": N_("A GPU stopped answering, so its lines end early."),
    "card_silent": N_("The driver does not tell how full this GPU is."),
    "cards_failed": N_("Reading the GPUs failed and was turned off."),
    "ops_failed": N_("Tracing of ops failed and was turned off."),
    "last_words_failed": N_("Keeping the evidence of a crash failed and was turned off."),
    "manifest_cut": N_("run.json is cut short, so the run's name, start and options are unknown."),
}


def note_sentence(reason: str, detail: str, say: Translator) -> str:
    """A code from a later release is shown as it is."""
    sentence = _NOTES.get(reason, reason)
    if reason in _NOTES and "{detail}" in sentence:
        return say(sentence, detail=detail or "PID")
    return say.join(say(sentence), detail and f"({detail})")
