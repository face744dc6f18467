"""Pure functions from a run to findings. See docs/method.md."""
