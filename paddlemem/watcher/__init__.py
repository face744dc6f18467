"""A process of its own that samples the machine, reduces captures, analyses and renders, off the training's GIL."""
