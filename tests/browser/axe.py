"""Checks a page's accessibility with axe-core, at the version in the extension's lock file."""

from tests.installed.environments import CHECKOUT
from tests.support import succeed

_SCRIPT = CHECKOUT / "labextension/node_modules/axe-core/axe.min.js"


def serious_faults(page, within="html"):
    if not _SCRIPT.exists():
        succeed("npm", "ci", cwd=CHECKOUT / "labextension", timeout=600)
    page.evaluate(_SCRIPT.read_text() + ";0")
    faults = page.evaluate("async within => (await axe.run(within)).violations", within)
    return [
        (fault["id"], node["html"][:200], node["failureSummary"])
        for fault in faults
        if fault["impact"] in ("serious", "critical")
        for node in fault["nodes"][:3]
    ]
