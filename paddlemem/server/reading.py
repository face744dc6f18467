"""Analyses runs for the server, in a process of its own."""

import json
import sys
from pathlib import Path

from paddlemem.analysis.analyse import analyse
from paddlemem.analysis.comparison import compare
from paddlemem.analysis.sharing import shareable
from paddlemem.core.i18n import Translator
from paddlemem.core.run.codec import to_json
from paddlemem.core.run.folder import RunFolder
from paddlemem.core.run.reader import read_run
from paddlemem.render.cell_output import render_cell_output
from paddlemem.render.comparison import as_page
from paddlemem.render.panel import summarise
from paddlemem.render.rendered import framed
from paddlemem.render.report import render_report


def main(root: str, what: str, lang: str, *paths: str) -> None:
    folders = list(map(RunFolder.open, paths))
    runs = [read_run(folder, within=Path(root)) for folder in folders]
    lang, share = lang or runs[-1].manifest.lang, any(run.manifest.share for run in runs)
    if what == "summary":
        text = to_json(summarise(analyse(runs[0], share)))
    elif what == "cell":
        cell = render_cell_output(analyse(runs[0], share), lang, folders[0].report_label(share))
        text = json.dumps(
            {"head": framed(cell.head_html), "foot": framed(cell.foot_html, "pm-foot"), "text": cell.text}
        )
    elif what == "diff":
        before, after = (each.manifest.name if each.manifest.is_named else each.path.name for each in folders)
        found = compare(analyse(runs[0]), analyse(runs[1]), (before, after))
        text = as_page(shareable(found, found.computed_names) if share else found, Translator(lang))
    else:
        text = render_report(runs, lang, share)
    sys.stdout.buffer.write(text.encode(errors="replace"))
