"""Finds the lines that allocate, by tracing allocations during short windows: with memray, or else tracemalloc."""
