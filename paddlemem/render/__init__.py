"""Renders findings: a notebook cell's output, the HTML report, text and JSON."""
