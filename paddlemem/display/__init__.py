"""Puts rendered snapshots in front of the user, from inside their process."""
