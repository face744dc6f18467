"""Keeps on disk what a process could not say as it dies."""
