"""DataLoader iterators, their batches and their workers."""

from paddlemem.core.i18n import N_
from paddlemem.core.leak_kinds.kind import LeakKind

LOADER = LeakKind(
    name="loader",
    advice=N_(
        "A loader loop that is left early keeps its thread and batches. Make one iterator and call next() on it."
    ),
    classes=("paddle.io.dataloader.dataloader_iter._DataLoaderIterBase",),
    contents=N_("{count} unfinished DataLoader iterators"),
    is_native=True,
    library="paddle/",
    is_surprising=True,
)

# Its thread waits for one more batch until the loader's `timeout`, which is five seconds by default.
FINISHED_LOADER = LeakKind(
    name="finished_loader",
    advice=N_(
        "The thread of a finished loader loop keeps a batch until the DataLoader's timeout. "
        "Lower timeout, or set persistent_workers=True."
    ),
    contents=N_("{count} finished DataLoader iterators"),
    matches=lambda found: found.root == "finished_loader",
    library="paddle/",
)

SHM = LeakKind(
    name="shm",
    advice=N_("Its items live in /dev/shm, as batches from workers do. Keep a copy of what you need instead."),
    matches=lambda found: found.counts["shm"] > found.size_bytes / 2,
)

# It does not grow, so the probe in a worker names it.
COPY_ON_WRITE = LeakKind(
    name="copy_on_write",
    advice=N_("Copy-on-write: a worker copies each Python object that it reads. Hold the samples in numpy arrays."),
    contents=N_("pages copied from the parent"),
    matches=lambda _: False,
)
