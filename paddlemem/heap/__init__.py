"""Heap snapshots: which variable holds how much memory, and which line stores it there. No user code is run."""
