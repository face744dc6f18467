"""Every sentence that paddlemem shows about a run, in each language."""

from paddlemem.view.messages import commands_en, commands_zh, crash_en, crash_zh, doctor_en, doctor_zh, en, zh

CATALOGUES = {
    "en": en.MESSAGES | crash_en.MESSAGES | doctor_en.MESSAGES | commands_en.MESSAGES,
    "zh": zh.MESSAGES | crash_zh.MESSAGES | doctor_zh.MESSAGES | commands_zh.MESSAGES,
}


class Messages:
    def __init__(self, lang: str) -> None:
        self.lang = lang if lang in CATALOGUES else "en"
        self._catalogue = CATALOGUES[self.lang]

    def __call__(self, key: str, /, **values: object) -> str:
        return self._catalogue[key].format(**values)

    def __contains__(self, key: str) -> bool:
        return key in self._catalogue

    def join(self, *sentences: str | None) -> str:
        return self("sentence_gap").join(filter(None, sentences))
