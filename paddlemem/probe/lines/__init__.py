"""Finds the lines that allocate, in short windows: with memray, or with tracemalloc where there is none."""
