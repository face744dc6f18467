"""Traces a few steps op by op, to show what fills memory at the peak. Checked on Paddle 2.6.2 and 3.3.1."""
