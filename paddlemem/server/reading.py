"""Analyses one run for the server, in a process of its own."""

import sys
from pathlib import Path

from paddlemem.analysis.analyse import analyse
from paddlemem.core.run.codec import to_json
from paddlemem.core.run.folder import RunFolder
from paddlemem.core.run.reader import read_run
from paddlemem.render.panel import summarise
from paddlemem.render.report import render_report


def main(root: str, run_path: str, what: str, lang: str = "") -> None:
    run = read_run(RunFolder.open(run_path), within=Path(root))
    share = run.manifest.share
    if what == "summary":
        text = to_json(summarise(analyse(run, share)))
    else:
        text = render_report([run], lang or run.manifest.lang, share)
    sys.stdout.buffer.write(text.encode(errors="replace"))
