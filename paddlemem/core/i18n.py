"""Translation. A sentence is written in English where it is used, and locale/ has its Chinese.

`say(...)`, `N_(...)`, `Phrase(...)` and `PaddlememError(...)` mark a sentence for `python3 dev.py generate`.
"""

import functools
import gettext
import locale
import os
from collections.abc import Iterable
from pathlib import Path, PurePath

LANGUAGES = ("en", "zh")
CHINESE_CATALOGUE = Path(__file__).with_name("locale") / "zh_CN" / "LC_MESSAGES" / "paddlemem.mo"
_VARIABLE = "PADDLEMEM_LANG"
_LOCALE_VARIABLES = ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG")


def N_(message: str) -> str:  # noqa: N802 - gettext's usual name
    """Marks a sentence in a table, to be translated when it is shown."""
    return message


class Phrase:
    """A sentence with its values, for when the language is not known yet. A value may be a phrase too."""

    def __init__(self, message: str, /, **values: object) -> None:
        self._message, self._values = message, values

    def in_language(self, lang: str) -> str:
        values = {name: v.in_language(lang) if isinstance(v, Phrase) else v for name, v in self._values.items()}
        return Translator(lang)(self._message, **values)


class Translator:
    """Passed around as `say`, since one process may render the same run in both languages."""

    def __init__(self, lang: str) -> None:
        self.lang = lang if lang in LANGUAGES else "en"

    def __call__(self, message: str, /, **values: object) -> str:
        # gettext keeps the catalogue's header under the empty message.
        text = _chinese().gettext(message) if self.lang == "zh" and message else message
        return text.format(**values) if values else text

    def join(self, *sentences: str | None) -> str:
        """Leaves out the empty ones, as `commas` does."""
        return self._joined(N_("{first} {second}"), sentences)

    def commas(self, items: Iterable[str | None]) -> str:
        return self._joined(N_("{first}, {second}"), items)

    def _joined(self, pair: str, parts: Iterable[str | None]) -> str:
        return self(pair, first="", second="").join(filter(None, parts))


@functools.cache
def _chinese() -> gettext.GNUTranslations:
    with CHINESE_CATALOGUE.open("rb") as file:
        return gettext.GNUTranslations(file)


def default_language() -> str:
    return language_and_source()[0]


def language_and_source() -> tuple[str, str]:
    """The language to use when the user has not named one, and what decided it."""
    if setting := os.environ.get(_VARIABLE):
        return _language_of(setting), "variable"
    # Its locale is that of a container image, and says nothing of the user.
    if is_on_ai_studio():
        return "zh", "ai_studio"
    return _language_of(next(filter(None, map(os.environ.get, _LOCALE_VARIABLES)), "") or _system_locale()), "locale"


def is_on_ai_studio() -> bool:
    """Every project there runs in /home/aistudio."""
    return PurePath(os.path.expanduser("~")).name == "aistudio"


def _system_locale() -> str:
    """Windows sets no variables, and calls it "Chinese (Simplified)_China"."""
    return locale.setlocale(locale.LC_CTYPE)


def _language_of(setting: str) -> str:
    return "zh" if setting.lower().startswith(("zh", "chinese")) else "en"
