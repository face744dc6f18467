import re
import typing

import paddlemem
from paddlemem.cli.parser import parser
from paddlemem.run.records import HolderKind
from tests.installed.environments import CHECKOUT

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


def test_each_kind_of_leak_has_one_page():
    lines = [re.search("^Kinds?: .*", page.read_text(), re.MULTILINE)[0] for page in CHECKOUT.glob("docs/leaks/*.md")]
    assert sorted(re.findall(r"`(\w+)`", "".join(lines))) == sorted(typing.get_args(HolderKind))


def test_all_that_is_public_is_in_the_reference():
    commands = parser()._subparsers._group_actions[0].choices
    flags = {flag for command in commands.values() for flag in command._option_string_actions} - {"-h", "--help"}
    members = [name for name in vars(paddlemem.Profile) if not name.startswith("_")]
    names = [name for name in paddlemem.__all__ if "_" not in name]
    reference = (CHECKOUT / "docs/reference.md").read_text()
    assert [name for name in (*commands, *flags, *members, *names) if name not in reference] == []
