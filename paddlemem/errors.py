class PaddlememError(Exception):
    """Bad input to paddlemem. The message is one line that names the cause."""
