import ast
import re
import string
from pathlib import Path

import pytest

import paddlemem
from paddlemem import cli
from paddlemem.errors_zh import CHINESE
from paddlemem.language import default_language
from paddlemem.view.messages import CATALOGUES

HAN = re.compile("[\u4e00-\u9fff]")


def blanks(text):
    return {part[1] for part in string.Formatter().parse(text)} - {None}


def english_errors():
    for path in Path(paddlemem.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("PaddlememError", "Phrase"):
                assert not isinstance(node.args[0], ast.JoinedStr), f"{path}:{node.lineno} cannot be looked up"
                yield from (part.value for part in [node.args[0]] if isinstance(part, ast.Constant))


def test_both_catalogues_have_the_same_keys_and_blanks():
    english, chinese = ({key: blanks(text) for key, text in CATALOGUES[lang].items()} for lang in ("en", "zh"))
    assert chinese == english


def test_no_sentence_is_left_in_english():
    assert [text for text in CATALOGUES["zh"].values() if len(text.split()) > 3 and not HAN.search(text)] == []


def test_each_error_has_its_chinese_and_no_other_does():
    assert {text: blanks(text) for text in english_errors()} == {text: blanks(CHINESE[text]) for text in CHINESE}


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
def test_the_guards_chinese_message_is_understood_in_a_log(memory, cause):
    (template,) = [chinese for english, chinese in CHINESE.items() if "--guard stopped" in english]
    message = template.format(step=9, memory=CHINESE[memory], limit=900)
    log = f'Traceback (most recent call last):\n  File "a.py", line 3, in f\npaddlemem.MemoryLimitError: {message}\n'
    assert paddlemem.diagnose(log).cause == cause
