"""Reads source code for a holder's bound, and for a likely storing line where none has been observed."""
