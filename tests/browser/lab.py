"""Drives a real JupyterLab, or Notebook 7, on the loopback address."""

import contextlib
import sys

import nbformat

from tests.jupyter_server import running_server


class Lab:
    def __init__(self, page, server, route="lab/tree"):
        self.page, self.server, self.folder, self._route = page, server, server.folder, route

    def create(self, name, *cells):
        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
        notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3", "language": "python"}
        nbformat.write(notebook, self.folder / name)
        self.open(name)

    def open(self, name):
        self.page.goto(f"{self.server.url}{self._route}/{name}?token={self.server.token}&reset")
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
def running_lab(page, folder, *flags, python=sys.executable, app="jupyterlab", **settings):
    with running_server(folder, python, app, "--expose-app-in-browser", *flags, **settings) as server:
        yield Lab(page, server, "notebooks" if app == "notebook" else "lab/tree")
