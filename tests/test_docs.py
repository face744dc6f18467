import re
from collections import defaultdict

import paddlemem
from paddlemem.cli.parser import parser
from paddlemem.core.i18n import Translator
from paddlemem.core.leak_kinds import KINDS
from paddlemem.core.options import declarations
from tools import CHECKOUT, reference

PAGES = [*CHECKOUT.glob("README*.md"), *CHECKOUT.glob("docs/**/*.md")]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_each_link_leads_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            assert not anchor or anchor in anchors(target), f"{page.name}: {path}#{anchor}"


def test_the_pages_on_leaks_name_real_kinds_and_none_twice():
    lines = [re.search("^Kinds?: .*", page.read_text(), re.MULTILINE)[0] for page in CHECKOUT.glob("docs/leaks/*.md")]
    named = re.findall(r"`(\w+)`", "".join(lines))
    assert len(named) == len({kind.name for kind in KINDS}.intersection(named))


def test_the_table_of_options_is_current():
    assert reference.PAGE.read_text() == reference.with_current_options(), "run: python3 dev.py generate"


def test_each_command_is_in_the_reference_with_just_its_flags():
    text = reference.PAGE.read_text()
    options = {flag for option in declarations() for flag in option.flags}
    listed = defaultdict(set)
    for name, usage in re.findall(r"^paddlemem (\w+)(.*)", text, re.MULTILINE):
        listed[name] |= options if "[options]" in usage else set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", usage))
    commands = parser(Translator("en"))._subparsers._group_actions[0].choices
    flags = {
        name: {each.option_strings[0] for each in command._actions if each.option_strings}
        for name, command in commands.items()
    }
    assert {name: its - {"--output"} for name, its in listed.items()} == {
        name: its - {"-h"} for name, its in flags.items()
    }


def test_each_public_name_is_in_the_reference():
    text = reference.PAGE.read_text()
    # IPython calls these two itself.
    names = set(paddlemem.__all__) - {"load_ipython_extension", "unload_ipython_extension", "__version__", "Profile"}
    assert names == set(re.findall(r"\bpaddlemem\.(\w+)", text))
    table = text.partition("| `Profile` | |")[2].partition("\n\n")[0]
    listed = {name for row in table.splitlines()[2:] for name in re.findall(r"`(\w+)", row.split("|")[1])}
    assert {name for name in vars(paddlemem.Profile) if not name.startswith("_")} == listed - {"print", "run"}


def test_each_path_in_the_architecture_exists():
    paths = re.findall(r"`([\w.]+/[\w./]*)`", (CHECKOUT / "docs/architecture.md").read_text())
    assert paths
    assert [
        path for path in paths if not any((root / path).exists() for root in (CHECKOUT, CHECKOUT / "paddlemem"))
    ] == []
