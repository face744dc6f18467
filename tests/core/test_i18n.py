import argparse
import gettext
import json
import re
import string

import pytest

import paddlemem
from paddlemem import cli
from paddlemem.core.i18n import Phrase, Translator, default_language
from tools import catalogue

HAN = re.compile("[\u4e00-\u9fff]")
COMMANDS = ("run", "watch", "report", "diff", "check", "list", "diagnose", "doctor", "clean", "demo")
# What is typed, and so is the same in both languages.
TYPED = re.compile(rf"--?[\w-]+|\b(?:paddlemem|{'|'.join(COMMANDS)})\b")


@pytest.fixture(scope="module")
def chinese():
    return {message.id: message.string for message in catalogue.read() if message.id}


def blanks(text):
    named = {part[1] for part in string.Formatter().parse(text)} - {None}
    return named | set(re.findall(r"%\(\w+\)[sr]|%[sr]\b", text))


def test_each_sentence_in_the_source_has_its_chinese_and_no_other_does(chinese):
    assert set(chinese) == {message.id for message in catalogue.extract() if message.id}, "run: python3 dev.py generate"
    assert catalogue.untranslated(catalogue.read()) == []


def test_the_compiled_catalogues_are_current(chinese):
    with catalogue.MO_FILE.open("rb") as file:
        compiled = gettext.GNUTranslations(file)
    assert {english: compiled.gettext(english) for english in chinese} == chinese, "run: python3 dev.py generate"
    assert json.loads(catalogue.JSON_FILE.read_text(encoding="utf-8")) == catalogue.for_extension(catalogue.read())


def test_a_translation_has_the_blanks_of_its_english_and_is_chinese(chinese):
    assert [english for english, text in chinese.items() if blanks(text) != blanks(english)] == []
    assert [text for text in chinese.values() if len(text.split()) > 3 and not HAN.search(text)] == []


def test_sentences_and_lists_are_joined_as_each_language_does():
    english, chinese = Translator("en"), Translator("zh")
    assert (english.join("A.", None, "{B}."), english.commas(["a", "", "b"])) == ("A. {B}.", "a, b")
    assert (chinese.join("甲。", "乙。"), chinese.commas(["a", "b"]), chinese("")) == ("甲。乙。", "a，b", "")


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_is_in_chinese(command, capsys, monkeypatch):
    monkeypatch.setenv("PADDLEMEM_LANG", "zh")
    with pytest.raises(SystemExit):
        cli.main([*command.split(), "--help"])
    text = capsys.readouterr().out
    assert text.startswith("用法：paddlemem")
    assert re.findall(r"[a-z]{2,} [a-z]{2,}", TYPED.sub("", text)) == []


def test_a_wrong_flag_is_told_in_chinese_and_the_users_argparse_is_left_alone(capsys):
    assert cli.main(["report", "run", "--lang", "zh", "--nope"]) == 2
    assert capsys.readouterr().err == "paddlemem: 无法识别的参数：--nope\n"
    assert argparse.ArgumentParser("mine").format_help().startswith("usage: mine")


@pytest.mark.parametrize(
    ("variables", "lang"),
    [
        ({"LANG": "C.UTF-8"}, "en"),
        ({"LANG": "zh_CN.UTF-8"}, "zh"),
        ({"LANG": "zh_CN.UTF-8", "LC_ALL": "de_DE.UTF-8"}, "en"),
        ({"LANG": "en_US.UTF-8", "HOME": "/home/aistudio"}, "zh"),
        ({"PADDLEMEM_LANG": "en", "HOME": "/home/aistudio"}, "en"),
        ({"PADDLEMEM_LANG": "zh-CN", "LANG": "C"}, "zh"),
    ],
)
def test_the_default_language(monkeypatch, variables, lang):
    for name in ("PADDLEMEM_LANG", "LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"):
        monkeypatch.delenv(name, raising=False)
    for name, value in {"HOME": "/home/ada", **variables}.items():
        monkeypatch.setenv(name, value)
    assert default_language() == lang


def test_the_flag_chooses_the_language_of_an_error(capsys, monkeypatch):
    assert cli.main(["report", "没有{这个}", "--lang", "zh"]) == 2
    assert re.search("没有{这个}.*不存在", capsys.readouterr().err)
    monkeypatch.setenv("PADDLEMEM_LANG", "zh")
    assert cli.main(["report", "absent", "--lang=en"]) == 2
    assert "does not exist" in capsys.readouterr().err


@pytest.mark.parametrize(("memory", "cause"), [("RAM", "host-oom"), ("device memory", "device-oom")])
def test_the_guards_chinese_message_is_understood_in_a_log(memory, cause, chinese):
    (template,) = [english for english in chinese if english.startswith("paddlemem --guard stopped")]
    message = Phrase(template, step=9, memory=Phrase(memory), limit=900).in_language("zh")
    log = f'Traceback (most recent call last):\n  File "a.py", line 3, in f\npaddlemem.MemoryLimitError: {message}\n'
    assert paddlemem.diagnose(log).cause == cause


def test_the_systems_own_message_is_translated(capsys):
    assert cli.main(["list", "absent", "--lang", "zh"]) == 2
    assert capsys.readouterr().err == "paddlemem: 无法读取 'absent'：文件或目录不存在\n"
