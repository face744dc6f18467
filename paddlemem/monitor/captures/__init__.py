"""Reduces the probe's allocation captures to records."""
