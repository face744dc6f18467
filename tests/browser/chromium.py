"""Finds a Chromium for the browser tests. As a program, gets one if there is none, and exits with 1 if it cannot."""

import os
import shutil
import subprocess
import sys

from playwright.sync_api import Error, sync_playwright

_NAMES = ("chromium", "chromium-browser", "google-chrome")
_INSTALL_TIMEOUT_S = 600


def launch(playwright):
    """The system's Chromium, or else Playwright's own. None if there is neither."""
    path = next(filter(None, map(shutil.which, _NAMES)), None)
    try:
        return playwright.chromium.launch(executable_path=path, args=["--disable-quic"])
    except Error:
        if path:
            raise
        return None


def _is_there():
    if any(map(shutil.which, _NAMES)):
        return True
    with sync_playwright() as playwright:
        return launch(playwright) is not None


def _ways_to_install():
    if shutil.which("apt-get") and os.geteuid() == 0:
        yield [["apt-get", "update", "-qq"], ["apt-get", "install", "-y", "-qq", "chromium", "fonts-noto-cjk"]]
    yield [[sys.executable, "-m", "playwright", "install", "--only-shell", "chromium"]]


def main():
    if _is_there():
        return 0
    variables = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
    for commands in _ways_to_install():
        try:
            for command in commands:
                print("The browser tests need Chromium. Running:", *command, flush=True)
                subprocess.run(command, env=variables, check=True, timeout=_INSTALL_TIMEOUT_S)
        except subprocess.SubprocessError:
            continue
        if _is_there():
            return 0
    return 1


if __name__ == "__main__":
    sys.exit(main())
