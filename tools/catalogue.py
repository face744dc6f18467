"""Extracts the sentences from the source into the one catalogue, and compiles it for Python and for TypeScript."""

import ast
import json
from collections.abc import Iterator
from typing import IO, Any

from babel.messages import Catalog
from babel.messages.extract import extract_from_file
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po, write_po

from paddlemem.core.i18n import CHINESE_CATALOGUE
from tools import CHECKOUT

MO_FILE = CHECKOUT.joinpath(*CHINESE_CATALOGUE.parts[-6:])
PO_FILE = MO_FILE.with_suffix(".po")
JSON_FILE = CHECKOUT / "labextension" / "src" / "zh.json"

_KEYWORDS = dict.fromkeys(("say", "N_", "Phrase", "PaddlememError"))


def extract() -> Catalog:
    methods: dict[str, Any] = {
        "paddlemem/**/*.py": _from_python,
        "paddlemem/**/templates/*": "jinja2.ext:babel_extract",
        "labextension/src/*.ts*": "javascript",
    }
    found = Catalog()
    for pattern, method in methods.items():
        for path in sorted(CHECKOUT.glob(pattern)):
            for _, message, _, _ in extract_from_file(method, path, _KEYWORDS, options={"silent": "false"}):
                found.add(message, locations=[(path.relative_to(CHECKOUT).as_posix(), 0)])
    return found


def read() -> Catalog:
    with PO_FILE.open("rb") as file:
        return read_po(file, abort_invalid=True)


def update() -> Catalog:
    """A reworded sentence keeps its old Chinese, marked `fuzzy` until someone has checked it."""
    catalogue = read()
    catalogue.update(extract(), update_creation_date=False)
    with PO_FILE.open("wb") as file:
        write_po(file, catalogue, width=0, ignore_obsolete=True, include_lineno=False)
    with MO_FILE.open("wb") as file:
        write_mo(file, catalogue)
    JSON_FILE.write_text(json.dumps(for_extension(catalogue), ensure_ascii=False, indent=2) + "\n", encoding="utf-8")
    return catalogue


def untranslated(catalogue: Catalog) -> list[str]:
    return [str(message.id) for message in catalogue if message.id and (message.fuzzy or not message.string)]


def for_extension(catalogue: Catalog) -> dict[str, str]:
    its_own = (m for m in catalogue if any(file.startswith("labextension/") for file, _ in m.locations))
    return {str(message.id): str(message.string) for message in its_own if message.string and not message.fuzzy}


def _from_python(file: IO[bytes], *_: object, **__: object) -> Iterator[tuple[int, str, str, list[str]]]:
    """Babel's own extractor reads tokens, and would take the key in `say(TABLE["key"])` for a sentence."""
    for node in ast.walk(ast.parse(file.read())):
        if isinstance(node, ast.Call) and node.args and (name := _keyword(node.func)) in _KEYWORDS:
            for message in _literals(node.args[0], f"{file.name}:{node.lineno}"):
                yield node.lineno, name, message, []


def _keyword(called: ast.expr) -> str:
    """`self._say(...)` and `Translator(lang)(...)` count as `say`."""
    if isinstance(called, ast.Call):
        return "say" if _keyword(called.func) == "Translator" else ""
    return str(getattr(called, "id", None) or getattr(called, "attr", "")).lstrip("_")


def _literals(node: ast.expr, where: str) -> list[str]:
    if isinstance(node, ast.JoinedStr | ast.BinOp):
        raise ValueError(f"{where}: a sentence that is put together cannot be translated; use {{name}} in it")
    if isinstance(node, ast.IfExp):
        return _literals(node.body, where) + _literals(node.orelse, where)
    return [node.value] if isinstance(node, ast.Constant) and isinstance(node.value, str) else []
