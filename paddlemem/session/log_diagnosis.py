"""The result of diagnosing a log."""

from typing import TYPE_CHECKING, Any

from paddlemem.core.i18n import Translator

if TYPE_CHECKING:
    from paddlemem.crashlog.diagnosis import Diagnosis


class LogDiagnosis:
    """Why the run of a log died. Get one from `diagnose()`."""

    def __init__(self, found: "Diagnosis", lang: str) -> None:
        self._found, self._say = found, Translator(lang)

    @property
    def cause(self) -> str:
        return self._found.cause

    @property
    def certain(self) -> bool:
        return self._found.is_certain

    @property
    def facts(self) -> dict[str, Any]:
        return dict(self.to_dict()["facts"])

    def to_dict(self) -> dict[str, Any]:
        """What `paddlemem diagnose --json` prints."""
        from paddlemem.render.as_json import log_as_json

        return log_as_json(self._found, self._say)

    def __str__(self) -> str:
        from paddlemem.render.terminal import crash_text
        from paddlemem.render.words.crash import explain_log

        return crash_text(explain_log(self._found, self._say), with_all_stacks=True)

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        from paddlemem.render.templating import render
        from paddlemem.render.words.crash import explain_log

        return render("diagnosis.html", crash=explain_log(self._found, self._say))
