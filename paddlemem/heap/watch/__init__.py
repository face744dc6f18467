"""Finds a holder again after its heap snapshot, and reads its size cheaply enough to do so at every line."""
