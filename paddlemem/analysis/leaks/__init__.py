"""Whether memory leaks (`verdict`), and what holds the growth (`suspects`)."""
