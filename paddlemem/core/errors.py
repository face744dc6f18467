"""The errors that paddlemem raises to its users."""

from paddlemem.core.i18n import N_, Phrase, default_language

# Messages of the system and of shlex, listed so that the catalogue has them. Any other is shown as it is.
_USUAL_CAUSES = (
    N_("No such file or directory"),
    N_("Permission denied"),
    N_("Operation not permitted"),
    N_("Not a directory"),
    N_("Is a directory"),
    N_("File exists"),
    N_("File name too long"),
    N_("File too large"),
    N_("Read-only file system"),
    N_("No space left on device"),
    N_("Disk quota exceeded"),
    N_("Input/output error"),
    N_("Exec format error"),
    N_("No closing quotation"),
    N_("No escaped character"),
)


class PaddlememError(Exception):
    """Bad input to paddlemem. The message is one line that names the cause."""

    def __init__(self, message: str, /, **values: object) -> None:
        self._phrase = Phrase(message, **values)
        super().__init__(self._phrase.in_language(default_language()))


class MemoryLimitError(MemoryError):
    """Raised between two steps by `--guard`, when the next would pass the memory limit."""


def message_of(error: PaddlememError, lang: str | None) -> str:
    return error._phrase.in_language(lang or default_language())


def cause_of(error: Exception) -> Phrase:
    return Phrase(getattr(error, "strerror", None) or str(error))


def cannot_read(path: object, error: OSError) -> PaddlememError:
    return PaddlememError("cannot read {path!r}: {cause}", path=path, cause=cause_of(error))
