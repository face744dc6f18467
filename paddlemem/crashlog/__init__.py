"""From the text of a crash to its cause."""
