"""Where Paddle is patched and its counters are read. `hooks` lists the patched functions."""
