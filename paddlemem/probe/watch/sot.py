"""Keeps the watchpoint out of sight of Paddle's SOT compiler, which translates each frame that runs while it is on."""

import sys
from collections.abc import Callable
from typing import Any

from paddlemem.core.unpatched import os
from paddlemem.heap import watch
from paddlemem.heap.classes import module_namespace

_FOLDERS = (os.path.dirname(__file__) + os.sep, os.path.dirname(watch.__file__) + os.sep)


def is_generated(function: str) -> bool:
    """SOT's code has the file of the function that it stands for, but its stores do not keep their line numbers."""
    return function.startswith(("#", "$"))


class Translator:
    def __init__(self) -> None:
        self._set: Callable[[Any], Any] | None = None

    def prepare(self) -> None:
        core = module_namespace(sys.modules.get("paddle.base.core"))
        if self._set is None and "eval_frame_skip_file_prefix" in core:
            core["eval_frame_skip_file_prefix"](_FOLDERS)
            self._set = core["set_eval_frame"]

    def run_without(self, work: Callable[..., None], *arguments: object) -> None:
        """For work that calls code in other files."""
        translator = self._set(None) if self._set else None
        try:
            work(*arguments)
        finally:
            if self._set and translator is not None:
                self._set(translator)
