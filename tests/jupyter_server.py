"""A real Jupyter server on the loopback address, with none of the user's settings."""

import contextlib
import json
import secrets
import socket
import subprocess
import urllib.error
import urllib.parse
import urllib.request
from dataclasses import dataclass
from pathlib import Path

from tests.installed.environments import activated
from tests.support import started, wait_until

_GO_ONLINE = ("@jupyterlab/apputils-extension:announcements", "@jupyterlab/extensionmanager-extension")


@dataclass
class Server:
    folder: Path
    url: str
    token: str

    def get(self, route, method="GET", **query):
        """Returns the status, the headers and the body. `token=""` asks without the token."""
        address = urllib.parse.urljoin(self.url, route) + "?" + urllib.parse.urlencode({"token": self.token, **query})
        try:
            request = urllib.request.Request(address, method=method)
            answer = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60)
        except urllib.error.HTTPError as refusal:
            answer = refusal
        with answer:
            return answer.status, answer.headers, answer.read().decode()

    def runs(self, **query):
        return {run["path"]: run for run in json.loads(self.get("paddlemem/runs", **query)[2])["runs"]}


@contextlib.contextmanager
def running_server(folder, python, app, *flags, disabled_extensions=(), variables=None):
    private, token = folder / ".jupyter", secrets.token_hex(16)
    (private / "labconfig").mkdir(parents=True)
    disabled = dict.fromkeys([*_GO_ONLINE, *disabled_extensions], True)
    (private / "labconfig/page_config.json").write_text(json.dumps({"disabledExtensions": disabled}))
    folders = dict.fromkeys(["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"], str(private))
    environment = {**activated(python), **folders, "JUPYTER_TOKEN": token, **(variables or {})}
    command = [python, "-m", app, "--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", *flags]
    with (
        (private / "server.log").open("w") as log,
        started(*command, cwd=folder, env=environment, stdout=log, stderr=subprocess.STDOUT) as process,
    ):
        try:
            info = wait_until(lambda: "".join(path.read_text() for path in private.glob("jpserver-*.json")))
            url = json.loads(info)["url"]
            wait_until(lambda: _is_listening(urllib.parse.urlsplit(url).port))  # Jupyter writes that file first
            yield Server(folder, url, token)
        finally:
            process.terminate()  # which shuts its kernels down
            process.wait(60)


def _is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0
