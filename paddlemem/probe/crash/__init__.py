"""Keeps a process's stacks and last output on disk, so that its crash can be explained afterwards."""
