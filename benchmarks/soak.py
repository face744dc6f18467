"""One profiled cell in a real JupyterLab. It is healthy, but for a leak of 1 MB a second from minute 10 to minute 13.

python -m benchmarks.soak [minutes] [screenshot folder]
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import psutil
from playwright.sync_api import sync_playwright

from benchmarks.running import MB, TRAINING, costs_in, cpu_s, monitor_of, size_of
from tests.browser.lab import running_lab
from tests.support import wait_until

LEAK_S = (600, 780)
ROW_EVERY_S = 300
SET_UP = f"""\
import os, pathlib, sys, time
sys.path.append({str(TRAINING.parent)!r})
from training import train
train("mlp", 2, rest_s=0.02)
pathlib.Path("pid").write_text(str(os.getpid()))
time.sleep(3)"""
# Its steps mostly wait, as they do for a device.
CELL = """\
%%paddlemem -o run
pathlib.Path("began").write_text(str(time.monotonic()))
train("mlp", {seconds}, 1, {leak_s}, rest_s=0.02);"""


class Soak:
    def __init__(self, lab, browser, seconds: float) -> None:
        self._page, self._folder, self._browser = lab.page, lab.folder, browser.new_browser_cdp_session()
        self._tab = lab.page.context.new_cdp_session(lab.page)
        lab.create("soak.ipynb", SET_UP, "%load_ext paddlemem", CELL.format(seconds=seconds, leak_s=LEAK_S))
        lab.command("notebook:run-all-cells")
        self._kernel = psutil.Process(int(self._told("pid")))
        self._unprofiled_bytes = self._kernel.memory_info().rss
        self._began = float(self._told("began"))
        self._monitor, self._last = monitor_of(self._kernel), (0.0, 0.0, 0.0, 0.0)

    @property
    def now_s(self) -> float:
        return time.monotonic() - self._began

    def summary_text(self) -> str:
        return " ".join(self._page.locator(".pm-summary").all_inner_texts())

    def row(self) -> str:
        now_s, cost = self.now_s, costs_in(self._folder / "run")[-1]
        then, self._last = self._last, (now_s, cpu_s(self._monitor), cost.at_s, cost.threads_s)
        monitor_share = (self._last[1] - then[1]) / (now_s - then[0])
        threads_share = (cost.threads_s - then[3]) / (cost.at_s - then[2])
        leaked_bytes = MB * max(min(now_s, LEAK_S[1]) - LEAK_S[0], 0)
        self._tab.send("HeapProfiler.collectGarbage")
        processes = self._browser.send("SystemInfo.getProcessInfo")["processInfo"]
        sizes = [
            self._kernel.memory_info().rss - self._unprofiled_bytes - leaked_bytes,
            self._monitor.memory_info().rss,
            self._tab.send("Runtime.getHeapUsage")["usedSize"],
            max(psutil.Process(each["id"]).memory_info().rss for each in processes if each["type"] == "renderer"),
            size_of(self._folder / "run", "*.jsonl"),
        ]
        cells = [f"{now_s / 60:.0f}", f"{monitor_share:.1%}", f"{threads_share:.2%}", *(f"{n / MB:.1f}" for n in sizes)]
        return f"| {' | '.join(cells)} | {self.summary_text().split()[0]} |"

    def _told(self, name: str) -> str:
        path = self._folder / name
        return wait_until(lambda: path.exists() and path.read_text())


def main(minutes: str = "45", screenshots: str = "") -> None:
    seconds = 60 * float(minutes)
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-quic"])
        page = browser.new_page(viewport={"width": 1280, "height": 1200})
        with running_lab(page, Path(folder)) as lab:
            soak, seen_s, next_row_s = Soak(lab, browser, seconds + 5), {}, 60
            print(
                "| Minute | Monitor | Threads | Kernel, added | Monitor | Tab, JS | Tab, resident | Folder | Verdict |"
            )
            while lab.is_busy():
                time.sleep(1 if LEAK_S[0] <= soak.now_s < LEAK_S[1] else 3)
                shown = soak.summary_text()
                for word in {word for word in ("Growing", "Leak", "training.kept") if word in shown} - seen_s.keys():
                    seen_s[word] = soak.now_s - LEAK_S[0]
                    print(f"{word!r} first shown {seen_s[word]:+.0f} s from the leak's start", flush=True)
                if next_row_s <= min(soak.now_s, seconds):
                    next_row_s += ROW_EVERY_S - next_row_s % ROW_EVERY_S
                    print(soak.row(), flush=True)
                    if screenshots:
                        page.screenshot(path=Path(screenshots, f"minute-{soak.now_s / 60:02.0f}.png"))
            print(soak.summary_text(), costs_in(lab.folder / "run")[-1], sep="\n")
            if screenshots:
                page.screenshot(path=Path(screenshots, "end.png"))
                shutil.copy(lab.folder / "run/report.html", screenshots)


if __name__ == "__main__":
    main(*sys.argv[1:])
