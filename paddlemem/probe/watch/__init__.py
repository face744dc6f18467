"""Finds the line that stores things in a holder, by watching the holder while the program runs."""
