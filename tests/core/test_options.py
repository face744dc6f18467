import dataclasses
import inspect

import pytest

import paddlemem
from paddlemem.cli.parser import parser, split_off_program
from paddlemem.core.i18n import Translator
from paddlemem.core.options import Options, RecordedOptions, declarations
from paddlemem.core.run.folder import RunFolder
from paddlemem.session.arguments import options_from
from paddlemem.session.session import Session

SWITCHES = [option for option in declarations() if option.is_switch]


def parsed(*words):
    own, program = split_off_program(["run", *words, "train.py", "--share"])
    assert program == ["train.py", "--share"]
    return options_from(parser(Translator("en")).parse_args(own))


def test_no_flags_give_the_defaults():
    assert parsed() == Options()


def test_flags_that_take_a_value():
    flags = ["-o", "out", "--name", "x", "--limit", "2G", "--view", "text", "--lang", "zh"]
    assert parsed(*flags) == Options("out", name="x", limit="2G", view="text", lang="zh")


@pytest.mark.parametrize("option", SWITCHES, ids=lambda option: option.name)
def test_a_switch_changes_only_its_option_and_reaches_the_runs_other_processes(option):
    options = parsed("-o", "out", *option.flags)
    assert options == dataclasses.replace(Options("out"), **{option.name: not option.default})

    manifest = RunFolder.open(Session(options, "test").folder.path).manifest
    names = [field.name for field in dataclasses.fields(RecordedOptions)]
    assert [getattr(manifest, name) for name in names] == [getattr(options, name) for name in names]


def test_profile_takes_each_option_and_only_the_folder_by_position():
    parameters = inspect.signature(paddlemem.profile).parameters
    assert {name: each.default for name, each in parameters.items()} == {o.name: o.default for o in declarations()}
    assert [name for name, each in parameters.items() if each.kind is not each.KEYWORD_ONLY] == ["output"]
    with pytest.raises(TypeError, match="colour"):
        paddlemem.profile(colour="red")
