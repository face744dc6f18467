"""The kinds of leak: how a heap snapshot tells each, and what the user is advised. docs/leaks/ has the examples."""

from paddlemem.core.leak_kinds import (
    caches,
    compiled,
    containers,
    cycles,
    exceptions,
    figures,
    graphs,
    hooks,
    loaders,
    native,
    notebooks,
    predictors,
    threads,
    views,
)
from paddlemem.core.leak_kinds.kind import Contents, LeakKind

# A holder is of the first kind that describes it. A new kind goes in this list.
_SPECIFIC = (
    cycles.CYCLE,
    notebooks.OUTPUT,
    notebooks.TRACEBACK,
    caches.ONEDNN,
    hooks.HOOK,
    loaders.FINISHED_LOADER,
    loaders.LOADER,
    threads.THREAD,
    figures.FIGURE,
    compiled.RETRACE,
    compiled.PROGRAM,
    exceptions.EXCEPTION,
    graphs.GRAPH,
    containers.QUEUE,
    caches.CACHE,
    loaders.SHM,
    views.VIEW,
    loaders.COPY_ON_WRITE,
    native.ALLOCATOR,
    predictors.BUFFERS,
    predictors.NEW_PREDICTORS,
)
# Between them, these describe any holder.
_BY_SIZE = (containers.VALUE, native.EXTENSION, containers.SMALL, containers.CONTAINER)
KINDS = (*_SPECIFIC, *_BY_SIZE)
_BY_NAME = {kind.name: kind for kind in KINDS}


def kind_of(found: Contents) -> LeakKind:
    return next(kind for kind in KINDS if kind.describes(found))


def kind_named(name: str) -> LeakKind:
    """A kind from a later release is treated as a plain container."""
    return _BY_NAME.get(name, containers.CONTAINER)
