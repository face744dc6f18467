"""Real servers with a Predictor, on a loopback socket of their own, and a client that keeps them busy."""

import contextlib
import http.client
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

from tests.support import line_of, started, succeed

PROGRAMS = Path(__file__).with_name("programs")
OUTPUT_BYTES = 128 * 2**10
KEEPS, ALLOCATES = (line_of(mark, (PROGRAMS / "engine.py").read_text()) for mark in ("# keeps", "# allocates"))
_GUNICORN = ("-m", "gunicorn", "--bind", "fd://{fd}", "--no-control-socket")
SERVERS = {
    "flask": ("flask_app.py", "{fd}"),
    "fastapi": ("-m", "uvicorn", "fastapi_app:app", "--fd", "{fd}"),
    "uvicorn": ("-m", "uvicorn", "fastapi_app:app", "--fd", "{fd}", "--workers", "2"),
    "gunicorn": (*_GUNICORN, "--workers", "2", "flask_app:app"),
    "gunicorn-1": (*_GUNICORN, "flask_app:app"),
    "recycling": (*_GUNICORN, "--preload", "--workers", "2", "--max-requests", "250", "flask_app:app"),
    "gevent": (*_GUNICORN, "--worker-class", "gevent", "flask_app:app"),
}


def export_model(folder, python=sys.executable):
    succeed(python, PROGRAMS / "export.py", cwd=folder)


def copy_programs(model_folder, to="."):
    for file in (*PROGRAMS.glob("*.py"), *Path(model_folder).glob("model.*")):
        shutil.copy(file, to)


@dataclass
class Service:
    process: psutil.Process
    port: int

    def get(self, path):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            assert response.status == 200, response.read()
            return json.load(response)

    def resources(self):
        """The fewest threads and descriptors over a moment, in which the last request ends."""
        readings = []
        for _ in range(10):
            readings.append((self.process.num_threads(), self.process.num_fds()))
            time.sleep(0.05)
        return min(readings)


@contextlib.contextmanager
def serving(server, python=sys.executable, through=(), **variables):
    """In the working folder, which has the programs."""
    with socket.create_server(("127.0.0.1", 0)) as listener, Path("service.log").open("w") as log:
        command = [python, *through, *(word.format(fd=listener.fileno()) for word in SERVERS[server])]
        settings = {"stdout": log, "stderr": subprocess.STDOUT, "pass_fds": [listener.fileno()]}
        with started(*command, env={**os.environ, **variables}, **settings) as process:
            service = Service(psutil.Process(process.pid), listener.getsockname()[1])
            listener.close()
            service.get("/predict/0")
            yield service


class Load:
    """Notes each request's start and length. Every seed must always get the same answer."""

    def __init__(self, service, clients=2, pause_s=0.01, most_requests=12_000, route="predict"):
        self._route = route
        self.times, self.faults = [], []
        self._service, self._pause_s, self._most, self._answers = service, pause_s, most_requests, {}
        self._stopping = threading.Event()
        self._threads = [threading.Thread(target=self._send) for _ in range(clients)]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        for thread in self._threads:
            thread.join()

    def _send(self):
        while not self._stopping.wait(self._pause_s) and len(self.times) < self._most:
            seed, started_s = len(self.times) % 16, time.monotonic()
            try:
                answer = self._service.get(f"/{self._route}/{seed}")
                assert self._answers.setdefault(seed, answer) == answer, (seed, self._answers[seed], answer)
            except (OSError, AssertionError, http.client.HTTPException) as fault:
                self.faults.append((len(self.times), repr(fault)))
            self.times.append((started_s, time.monotonic() - started_s))
