"""The answer to `%paddlemem top`."""

import math
from collections.abc import Sequence

from paddlemem.run.records import CensusTaken, Holder, HolderSize
from paddlemem.view import holder_words, units
from paddlemem.view.messages import Messages
from paddlemem.view.templating import render
from paddlemem.view.terminal import join_blocks, text_table

# The size of the others speaks for itself.
_SURPRISING = ("view", "exception", "figure", "cycle", "output", "traceback", "loader")


def render_top(
    holders: Sequence[tuple[Holder, HolderSize]],
    total: HolderSize,
    census: CensusTaken,
    in_use_bytes: dict[str, int],
    say: Messages,
) -> dict[str, str]:
    """By MIME type. `in_use_bytes` is what the process as a whole has, for the places where that is known."""
    places = sorted({"host", *total.bytes_by_place}, key=lambda place: (":" not in place, place))

    def sizes(by_place: dict[str, int]) -> list[str]:
        return [units.size(by_place[place]) if place in by_place else "" for place in places]

    names = [say(f"memory.{place}") if ":" not in place else place for place in places]
    headings = [say("column.holder"), *names, say("column.contents")]
    rows = [
        (
            holder.path,
            sizes(size.bytes_by_place),
            say("list_gap").join(
                filter(None, [holder_words.contents(holder, size.items, say), holder_words.scope(holder, say)])
            ),
            holder_words.advice(holder, size.items, say)
            if holder.category in _SURPRISING
            else say("top.graph")
            if size.unsized
            else "",
        )
        for holder, size in holders
    ]
    whole = {place: size for place in places for name, size in in_use_bytes.items() if place.endswith(name)}
    sums = [(say("top.reached"), sizes(total.bytes_by_place)), (say("top.process"), sizes(whole))]
    notes = [
        say("top.untouched" if total.bytes_by_place.get("host", 0) > whole.get("host", math.inf) else "top.rest"),
        *[say("census.sampled")] * census.was_sampled,
        *[say("note.cut_short")] * census.was_cut_short,
    ]
    table = [headings, *([path, *cells, "\n".join(filter(None, words))] for path, cells, *words in rows)]
    return {
        "text/html": render("top.html", headings=headings, rows=rows, sums=sums, note=say.join(*notes)),
        "text/plain": join_blocks(
            text_table([*table, *([name, *cells, ""] for name, cells in sums)]), say.join(*notes)
        ),
    }
