"""Which language to speak when the user has not said."""

import locale
import os
from pathlib import PurePath

LANGUAGES = ("en", "zh")
_VARIABLE = "PADDLEMEM_LANG"
_LOCALE_VARIABLES = ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG")


def default_language() -> str:
    return language_and_source()[0]


def language_and_source() -> tuple[str, str]:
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
