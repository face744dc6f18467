"""The monitor: a separate process that samples memory from outside, and writes the live view and the report.

It shares no GIL with the training, and outlives its crash. `loop.main` is the entry point.
"""
