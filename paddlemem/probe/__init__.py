"""The probe: the code that runs inside the profiled process and writes its records. `probe.Probe` is the entry point.

It imports little, and is the only package that patches Paddle or starts memray.
"""
