"""Takes the documentation's screenshots, in both languages, from real runs in JupyterLab."""

import argparse
import os
import signal
import tempfile
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from tests.browser.chromium import launch
from tests.browser.lab import running_lab
from tests.device.building import HERE as DEVICE
from tests.device.building import build_simulated_device
from tests.installed.environments import CHECKOUT, Environments
from tests.support import MIB, report, use_test_settings, wait_until

SET_UP = """\
%load_ext paddlemem
import os, time, warnings
warnings.simplefilter("ignore")
import paddle
paddle.set_device("cpu")
model = paddle.nn.Sequential(paddle.nn.Linear(64, 256), paddle.nn.ReLU(), paddle.nn.Linear(256, 4096))
optimizer = paddle.optimizer.Adam(parameters=model.parameters())
loader = paddle.io.DataLoader(paddle.io.TensorDataset([paddle.randn([1920, 64])]), batch_size=64)
def train_step(x):
    logits = model(x)
    logits.square().mean().backward(); optimizer.step(); optimizer.clear_grad()
    time.sleep(0.02)
    return logits.detach()
open("kernel", "w").write(str(os.getpid()));"""
TRAINING = """\
%%paddlemem {flags}
history = []
for epoch in range({epochs}):
    for (x,) in loader:
        scores = train_step(x).numpy()
        history.append({kept})"""


class Camera:
    def __init__(self, lab, folder, suffix, is_dark):
        self.lab, self.page, self._folder, self._suffix, self._is_dark = lab, lab.page, folder, suffix, is_dark

    def notebook(self, name, *cells):
        """Runs the first cell."""
        self.lab.create(name, *cells)
        if self._is_dark:
            self.lab.command("apputils:change-theme", theme="JupyterLab Dark")
        self.run_cell()

    def run_cell(self):
        self.lab.command("notebook:run-cell-and-select-next")
        self.page.wait_for_timeout(500)
        wait_until(lambda: not self.lab.is_busy())

    def take(self, name, cell=None, part=None):
        self.page.mouse.move(0, 0)
        self.page.wait_for_timeout(2500)  # for the chart, and for the panel's next poll
        subject = self.page if cell is None else self.page.locator(".jp-CodeCell").nth(cell)
        subject = subject.locator(part).first if part else subject
        subject.screenshot(path=self._folder / f"{name}{self._suffix}.png")


def a_leak_and_its_fix(camera):
    before, after = (
        TRAINING.format(flags=f"-o {name} --limit 8G", epochs=10, kept=kept)
        for name, kept in (("before", "scores"), ("after", "float(scores.mean())"))
    )
    camera.notebook(
        "train.ipynb",
        SET_UP,
        before,
        "del history; import ctypes; ctypes.CDLL(None).malloc_trim(0);",
        after,
        "%paddlemem diff before after",
    )
    for cell, name in enumerate(("leak", None, "stable", "diff"), 1):
        camera.run_cell()
        if name:
            camera.take(name, cell)


def a_full_device(camera):
    training = (DEVICE / "too_large.py").read_text().partition('"sim")\n')[2].strip()
    camera.notebook("model.ipynb", SET_UP + '\npaddle.set_device("sim"); nn = paddle.nn', f"%%paddlemem\n{training}")
    camera.run_cell()
    camera.take("device", 1, ".jp-OutputArea-child:has(.pm-crash)")


def a_killed_kernel(camera):
    lab, page = camera.lab, camera.page
    camera.notebook("long-run.ipynb", SET_UP, TRAINING.format(flags="-o long-run --limit 1G", epochs=50, kept="scores"))
    lab.command("notebook:run-cell")
    expect(page.locator(".pm-suspects")).to_contain_text("history")
    lab.save()
    page.goto("about:blank")
    wait_until(lambda: report(lab.folder / "long-run")["peak_bytes"] > 1024 * MIB)
    os.kill(int((lab.folder / "kernel").read_text()), signal.SIGKILL)
    page.set_viewport_size({"width": 1280, "height": 900})
    lab.open("long-run.ipynb")
    lab.command("paddlemem:show-runs")
    page.locator(".jp-CodeCell").nth(1).evaluate("cell => cell.scrollIntoView()")
    expect(page.locator(".jp-Notebook .pm-crash")).to_be_visible()
    page.locator(".jp-CodeCell").nth(1).evaluate("cell => cell.scrollIntoView()")
    camera.take("jupyterlab")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=CHECKOUT / "docs/images")
    parser.add_argument("--dark", action="store_true")
    arguments = parser.parse_args()
    use_test_settings()
    expect.set_options(timeout=90_000)
    with tempfile.TemporaryDirectory() as temporary, sync_playwright() as playwright:
        python, browser = Environments(Path(temporary)).newest(), launch(playwright)
        variables = {**build_simulated_device(temporary), "SIM_DEVICE_MIB": "64"}
        for lang, suffix in (("en", ""), ("zh", ".zh-CN")):
            page, home = browser.new_page(viewport={"width": 1100, "height": 1400}), Path(temporary, lang)
            with running_lab(page, home, python=python, variables={**variables, "PADDLEMEM_LANG": lang}) as lab:
                for scene in (a_leak_and_its_fix, a_full_device, a_killed_kernel):
                    scene(Camera(lab, arguments.folder, suffix, arguments.dark))
            page.close()


if __name__ == "__main__":
    main()
