class PaddlememError(Exception):
    """Bad input to paddlemem. The message is one line that names the cause."""


class MemoryLimitError(MemoryError):
    """Raised between two steps by `--guard`, when the next would pass the memory limit."""
