"""The run folder: the files that recording writes and analysis reads. See docs/run-format.md."""
