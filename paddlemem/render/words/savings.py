"""What holds memory besides a leak, and what would return it."""

from collections.abc import Sequence

from paddlemem.analysis.findings import LargeHolder, Saving
from paddlemem.core.i18n import N_, Translator
from paddlemem.render.words import holders as holder_words
from paddlemem.render.words import units
from paddlemem.render.words.names import memory_name
from paddlemem.render.words.sections import Section, Table

_SAVINGS = {
    "onednn": N_(
        "oneDNN has cached {count} kernels, one for each op and input shape. "
        "Starting with ONEDNN_PRIMITIVE_CACHE_CAPACITY=0 would save about {size}, at some cost in speed. "
        "Padding the inputs to a few shapes would save most of that."
    ),
    "predictor_buffers": N_(
        "A Predictor keeps buffers for its largest input so far. Limiting the inputs' size would save {size} or more."
    ),
    "predictors": N_(
        "Predictors hold {size}: their weights, and buffers for their largest input so far. "
        "Making them anew would free all but the weights."
    ),
    "new_predictors": N_("{count} Predictors were made. Reusing one would have saved about {size}."),
    "retrace": N_(
        "to_static keeps {count} programs. One would do, with tensors in place of Python values and an input_spec "
        "that has None for the sizes that vary. That would save about {size}."
    ),
    "arenas": N_(
        "glibc keeps freed memory in {count} arenas, since each thread gets its own. "
        "Starting with MALLOC_ARENA_MAX=2 would save up to {size}."
    ),
    "fragmentation": N_(
        "Freed memory lies between blocks in use (fragmentation). "
        "Calling ctypes.CDLL(None).malloc_trim(0) now and then would return {size} or more."
    ),
}


def saving_sentences(savings: Sequence[Saving], say: Translator) -> tuple[str, ...]:
    """A cause from a later release is left out."""
    known = (each for each in savings if each.cause in _SAVINGS)
    return tuple(say(_SAVINGS[each.cause], size=units.size(each.size_bytes), count=f"{each.count:,}") for each in known)


def largest_section(largest: Sequence[LargeHolder], say: Translator) -> Section:
    rows = []
    for row in largest:
        holder, places = row.holder, sorted(row.size.bytes_by_place.items(), key=lambda pair: -pair[1])
        sizes = [f"{memory_name(place, say)} {units.size(size)}" for place, size in places if 100 * size > places[0][1]]
        details = [holder_words.contents(holder, row.size.items, say), holder_words.scope(holder, say)]
        details.append(say("process {pids}", pids=row.pid) if row.pid else "")
        rows.append((holder.path, say.commas(sizes), say.commas(details)))
    table = Table("pm-largest", (say("Held by"), say("Size"), say("Contents")), tuple(rows), code_columns=(0,))
    return Section(say("The largest variables, with what they held before attaching"), (), (table,))
