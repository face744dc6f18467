"""The answer to `%paddlemem top`."""

import math
from collections.abc import Sequence

from paddlemem.core.i18n import Translator
from paddlemem.core.leak_kinds import kind_named
from paddlemem.core.run.records import HeapSnapshotTaken, Holder, HolderSize, TypeGrowth
from paddlemem.render.templating import render
from paddlemem.render.terminal import join_blocks, text_table
from paddlemem.render.words import holders as holder_words
from paddlemem.render.words import units
from paddlemem.render.words.names import memory_name

# Less than this is the notebook's own work, or the error of a sample.
_NOTABLE_GROWTH_BYTES = 256 * 2**10


def render_top(
    holders: Sequence[tuple[Holder, HolderSize]],
    total: HolderSize,
    snapshot: HeapSnapshotTaken,
    in_use_bytes: dict[str, int],
    say: Translator,
) -> dict[str, str]:
    """By MIME type. `in_use_bytes` is what the process as a whole has, for the places where that is known."""
    places = sorted({"host", *total.bytes_by_place}, key=lambda place: (":" not in place, place))

    def sizes(by_place: dict[str, int]) -> list[str]:
        return [units.size(by_place[place]) if place in by_place else "" for place in places]

    names = [memory_name(place, say) if ":" not in place else place for place in places]
    headings = [say("Held by"), *names, say("Contents")]
    rows = [
        (
            holder.path,
            sizes(size.bytes_by_place),
            say.commas([holder_words.contents(holder, size.items, say), holder_words.scope(holder, say)]),
            holder_words.advice(holder, size.items, say)
            if kind_named(holder.category).is_surprising
            else say("It also keeps an autograd graph, whose size is not counted.")
            if size.unsized
            else "",
        )
        for holder, size in holders
    ]
    whole = {place: size for place in places for name, size in in_use_bytes.items() if place.endswith(name)}
    sums = [(say("All variables"), sizes(total.bytes_by_place)), (say("The whole process"), sizes(whole))]
    notes = [
        say(
            "What two variables share is counted once. Arrays that were never written take no RAM yet."
            if total.bytes_by_place.get("host", 0) > whole.get("host", math.inf)
            else "What two variables share is counted once. The rest is libraries, graphs and freed memory."
        ),
        say("Large containers were sized from a sample.") if snapshot.was_sampled else None,
        say("There were too many objects for a whole heap snapshot, so a holder may be missing.")
        if snapshot.was_cut_short
        else None,
    ]
    table = [headings, *([path, *cells, "\n".join(filter(None, words))] for path, cells, *words in rows)]
    return {
        "text/html": render("top.html", headings=headings, rows=rows, sums=sums, note=say.join(*notes)),
        "text/plain": join_blocks(
            text_table([*table, *([name, *cells, ""] for name, cells in sums)]), say.join(*notes)
        ),
    }


def render_types(
    totals: Sequence[TypeGrowth], growth: Sequence[TypeGrowth] | None, most: int, say: Translator
) -> dict[str, str]:
    """By MIME type. Both lists have the largest first; `growth` is None at the first call."""
    total_of, growth_of = ({each.name: each for each in rows} for rows in (totals, growth or ()))
    grown = [each.name for each in growth or () if each.size_bytes >= _NOTABLE_GROWTH_BYTES]
    headings = [say("Type"), say("Objects"), say("Size"), *([say("New objects"), say("Growth")] if growth else [])]
    rows = []
    for name in list(dict.fromkeys([*grown, *total_of]))[:most]:
        cells = [f"{total_of[name].count:,}", units.size(total_of[name].size_bytes)]
        if change := growth_of.get(name):
            sign = "-" if change.size_bytes < 0 else "+"
            cells += [f"{change.count:+,}", sign + units.size(abs(change.size_bytes))]
        rows.append((name, cells))
    note = say.join(
        say("Growth is since the last call." if growth else "Run it again to see which types grow."),
        say("An object's size leaves out what it refers to. Figures for numerous types are estimates."),
    )
    return {
        "text/html": render("top_types.html", headings=headings, rows=rows, note=note),
        "text/plain": join_blocks(text_table([headings, *([name, *cells] for name, cells in rows)]), note),
    }
