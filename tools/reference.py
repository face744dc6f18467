"""The table of options in docs/reference.md."""

import re

from paddlemem.core.options import Declaration, declarations
from tools import CHECKOUT

PAGE = CHECKOUT / "docs" / "reference.md"
_HEADING = "| Flag | In Python | Default | Meaning |\n|---|---|---|---|\n"


def with_current_options() -> str:
    before, after = re.split(re.escape(_HEADING) + r"(?:\|.*\n)*", PAGE.read_text(encoding="utf-8"))
    return before + _HEADING + "".join(map(_row, declarations())) + after


def _row(option: Declaration) -> str:
    about, (*short_flags, flag) = option.about, option.flags
    keyword, default = f"{option.name}={not option.default}", ""
    if not option.is_switch:
        flag += " " + about.argparse.get("metavar", option.name.upper())
        keyword, default = option.name, about.default or f"`{option.default}`"
    flags = ", ".join(f"`{each}`" for each in (*short_flags, flag))
    meaning = f"{about.help[0].upper()}{about.help[1:]}. {about.details}".strip(" .")
    return f"| {flags} | `{keyword}` | {default} | {meaning} |\n"
