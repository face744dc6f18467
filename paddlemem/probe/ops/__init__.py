"""Traces single steps op by op. Checked on Paddle 2.6.2 and 3.3.1."""
