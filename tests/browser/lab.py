"""Drives a real JupyterLab on the loopback address."""

import contextlib
import json
import os
import secrets
import subprocess
import sys

import nbformat

from tests.support import started, wait_until


class Lab:
    def __init__(self, page, folder, url, token):
        self.page, self.folder, self._url, self._token = page, folder, url, token

    def create(self, name, *cells):
        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
        notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3", "language": "python"}
        nbformat.write(notebook, self.folder / name)
        self.open(name)

    def open(self, name):
        self.page.goto(f"{self._url}lab/tree/{name}?token={self._token}&reset")
        self.page.wait_for_selector(".jp-Notebook .jp-Cell")
        self.page.wait_for_function(
            "window.jupyterapp.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
        )
        self.page.evaluate("window.jupyterapp.shell.collapseLeft()")

    def command(self, name, **arguments):
        self.page.evaluate("([name, args]) => { window.jupyterapp.commands.execute(name, args) }", [name, arguments])

    def is_busy(self):
        return self.page.locator(".jp-InputPrompt", has_text="*").count() > 0

    def save(self):
        self.page.evaluate("window.jupyterapp.shell.currentWidget.context.save()")

    def shut_down_kernel(self):
        self.page.evaluate("window.jupyterapp.shell.currentWidget.sessionContext.shutdown()")


@contextlib.contextmanager
def running_lab(page, folder, disabled_extensions=()):
    private = folder / ".jupyter"
    (private / "labconfig").mkdir(parents=True)
    config = {
        "disabledExtensions": dict.fromkeys(
            ["@jupyterlab/apputils-extension:announcements", *disabled_extensions], True
        )
    }
    (private / "labconfig" / "page_config.json").write_text(json.dumps(config))
    names = ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"]
    token = secrets.token_hex(16)
    flags = [
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        "--port=0",
        "--expose-app-in-browser",
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    environment = {**os.environ, **dict.fromkeys(names, str(private)), "JUPYTER_TOKEN": token}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with started(sys.executable, "-m", "jupyterlab", *flags, cwd=folder, env=environment, **quiet) as server:
        try:
            info = wait_until(lambda: "".join(path.read_text() for path in private.glob("jpserver-*.json")))
            yield Lab(page, folder, json.loads(info)["url"], token)
        finally:
            server.terminate()  # which shuts its kernels down
            server.wait(60)
