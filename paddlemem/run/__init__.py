"""The run folder: the only contract between recording and reading. See docs/run-format.md."""
