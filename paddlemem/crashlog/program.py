"""What a log shows of its program: the suite, whether it only predicts, and how it was started."""

import ast
import contextlib
import re
import shlex
from collections.abc import Iterator

from paddlemem.crashlog.diagnosis import Program
from paddlemem.crashlog.frames import frames_in

_SUITES = {
    "ppocr": re.compile(r"ppocr|paddleocr|PP-OCR", re.IGNORECASE),
    "ppdet": re.compile(r"ppdet|PaddleDetection", re.IGNORECASE),
    "paddleseg": re.compile(r"paddleseg|\[TRAIN\]\sepoch: \d+, iter:", re.IGNORECASE),
    "ppcls": re.compile(r"ppcls|paddleclas", re.IGNORECASE),
    "paddlenlp": re.compile(r"paddlenlp", re.IGNORECASE),
}
# Since its version 3, PaddleOCR is built on PaddleX and has other arguments.
_PADDLEX = re.compile(r"paddlex|Creating model: \(")
_SERVER = re.compile(r"gunicorn|uvicorn|Booting worker|\(pid:\d+\) was sent", re.IGNORECASE)
_INFERENCE = re.compile(
    r"Predictor::|ZeroCopyRun|paddle_infer|predictor\.run\(|create_predictor|[/\\](?:infer|predict)\w{0,30}\.py"
    r"|[/\\](?:inference|taskflow)[/\\]|Creating model: \(|\.ocr\(|rec_res num\b|dt_boxes num\b"
)
_NOTEBOOK = re.compile(
    r"Cell In ?\[|ipykernel_\d|<ipython-input|Input In \[|[Kk]ernel (?:for|appears|crashed)|restarting kernel|内核似乎"
)
_TYPED = re.compile(
    r"(?:^|[$#>!%]|\s{3}|\(core dumped\))[ ]{0,3}((?:[A-Z]\w{1,40}=\S{1,99} ){0,5})"
    r"([\w./\\:-]{0,200}python[\d.]{0,5} (?:\\\n|[^\n\v]){1,1000})",
    re.MULTILINE,
)
_UNEXPANDED = re.compile(r"\$[{\w@*]")
_DEVICES = re.compile(r"LAUNCH INFO [^\n]{0,30}?\b(?:devices|gpus): (\d[\d,]{0,99})")
_LAUNCHED = re.compile(r"\bcmd (\['[^\]\n]{1,2000}\])")


def program_in(text: str, failed_at: int, has_trained: bool) -> Program:
    mentions = {name: len(pattern.findall(text)) for name, pattern in _SUITES.items()}
    suite = max(mentions, key=mentions.__getitem__) if any(mentions.values()) else None
    server = _SERVER.search(text)
    is_inference = not has_trained and bool(server or _INFERENCE.search(text))
    return Program(
        "ppocr3" if suite == "ppocr" and is_inference and _PADDLEX.search(text) else suite,
        is_inference,
        is_notebook=bool(_NOTEBOOK.search(text)),
        server=server and ("uvicorn" if server[0].lower() == "uvicorn" else "gunicorn"),
        command=next(filter(None, _commands(text, failed_at)), ()),
        script=next(
            (f.file for f in frames_in(text) if f.function == "<module>" and f.is_user_code and f.file.endswith(".py")),
            None,
        ),
    )


def _commands(text: str, failed_at: int) -> Iterator[tuple[str, ...]]:
    """As words, up to any pipe or redirection. The last before the failure failed, and bash repeats it on that line."""
    for variables, typed in reversed(_TYPED.findall(text, 0, text.find("\n", failed_at))):
        if _UNEXPANDED.search(typed):
            continue
        typed = typed.replace("\\\n", " ")
        words = shlex.shlex(typed.replace("\\", "/").replace("2>&1", ""), posix=True, punctuation_chars=True)
        words.whitespace_split = True
        with contextlib.suppress(ValueError):
            command = [*words, ";"]
            command = command[: next(n for n, word in enumerate(command) if not word.strip(words.punctuation_chars))]
            if "-m" in command[:3] or any(word.endswith(".py") for word in command[1:3]):
                yield (
                    (*(["env", *variables.split()] if variables else []), *command) if "pip" not in command[:4] else ()
                )
    for listed in _LAUNCHED.findall(text):
        with contextlib.suppress(ValueError, SyntaxError):
            python, *rest = map(str, ast.literal_eval(listed))
            devices = [f"--devices={listed}" for listed in _DEVICES.findall(text)[-1:]]
            yield python, "-m", "paddle.distributed.launch", *devices, *(rest[1:] if rest[:1] == ["-u"] else rest)
