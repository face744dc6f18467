"""One recording, from its start to its result: the Python API, `run`, `watch`, and the live view."""
