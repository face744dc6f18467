"""Findings put into sentences, once, for the cell, the report and the terminal to lay out."""
