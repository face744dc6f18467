"""Shows what the monitor has rendered, in a notebook or a terminal, from inside the user's process."""
