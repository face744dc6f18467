"""The result of comparing two runs."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from paddlemem.core.i18n import Translator
from paddlemem.core.options import choose_language
from paddlemem.session.live.screens import choose_screen
from paddlemem.session.pages import save_page
from paddlemem.session.profile import Profile, findings_of, is_shared, language_of

if TYPE_CHECKING:
    from paddlemem.analysis.comparison import Comparison


class Diff:
    """What changed from one run to another. Get one from `diff()` or `%paddlemem diff`."""

    def __init__(self, before: Profile, after: Profile, lang: str | None = None) -> None:
        self._profiles, self._say = (before, after), Translator(choose_language(lang or language_of(after)))

    @property
    def outcome(self) -> str:
        """One of "fixed", "leak", "unproven" and "stable"."""
        return self._comparison().outcome

    def to_dict(self) -> dict[str, Any]:
        """What `paddlemem diff --json` prints."""
        from paddlemem.render.comparison import comparison_as_json

        return comparison_as_json(self._comparison(), self._say)

    def save_html(self, path: str | os.PathLike[str], *, share: bool = False) -> Path:
        """As `Profile.save_html`."""
        from paddlemem.render.comparison import as_page

        return save_page(path, lambda: as_page(self._comparison(share), self._say))

    def __str__(self) -> str:
        from paddlemem.render.comparison import as_text

        return as_text(self._comparison(), self._say)

    def __repr__(self) -> str:
        return "<paddlemem diff of {!r} and {!r}>".format(*(str(profile.path) for profile in self._profiles))

    def _ipython_display_(self) -> None:
        from paddlemem.render.comparison import as_cell_output

        choose_screen("auto").show_last(as_cell_output(self._comparison(), self._say))

    def _comparison(self, share: bool = False) -> "Comparison":
        from paddlemem.analysis.comparison import compare
        from paddlemem.analysis.sharing import shareable

        before, after = self._profiles
        found = compare(findings_of(before, False), findings_of(after, False), (before.path.name, after.path.name))
        if share or is_shared(before) or is_shared(after):
            return shareable(found, found.computed_names)
        return found
