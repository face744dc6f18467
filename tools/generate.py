"""Updates the catalogue and the reference's table of options, and lists the sentences that still need Chinese."""

import sys

from tools import CHECKOUT, catalogue, reference


def main() -> str | None:
    reference.PAGE.write_text(reference.with_current_options(), encoding="utf-8")
    if missing := catalogue.untranslated(catalogue.update()):
        heading = f"Translate these in {catalogue.PO_FILE.relative_to(CHECKOUT)}, then run this again:"
        return "\n  ".join([heading, *missing])
    return None


if __name__ == "__main__":
    sys.exit(main())
