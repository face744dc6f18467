"""paddlemem's errors. Each is written in English where it is raised, and errors_zh.py has its Chinese."""

from paddlemem.language import default_language


class Phrase:
    """A template and its values, which may be phrases themselves."""

    def __init__(self, template: str, /, **values: object) -> None:
        self._template, self._values = template, values

    def in_language(self, lang: str) -> str:
        from paddlemem.errors_zh import CHINESE

        template = CHINESE.get(self._template, self._template) if lang == "zh" else self._template
        values = {name: v.in_language(lang) if isinstance(v, Phrase) else v for name, v in self._values.items()}
        return template.format(**values) if values else template


class PaddlememError(Exception):
    """Bad input to paddlemem. The message is one line that names the cause."""

    def __init__(self, message: str, /, **values: object) -> None:
        self._phrase = Phrase(message, **values)
        super().__init__(self._phrase.in_language(default_language()))


class MemoryLimitError(MemoryError):
    """Raised between two steps by `--guard`, when the next would pass the memory limit."""


def message_of(error: PaddlememError, lang: str | None) -> str:
    return error._phrase.in_language(lang or default_language())
