"""Keeps the files that are made from the source up to date. Run with `python3 dev.py generate`."""

from pathlib import Path

CHECKOUT = Path(__file__).parents[1]
