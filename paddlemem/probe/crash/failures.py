"""An exception as a record, which keeps nothing of it alive."""

import itertools
import traceback
from typing import Any

from paddlemem.core.run.records import Failure
from paddlemem.core.run.user_code import UserCode, shown_frames
from paddlemem.core.run.written_names import computed_among
from paddlemem.core.unpatched import os
from paddlemem.heap.classes import is_users_module, module_file, module_name_of

_MOST_FRAMES = 40
_MESSAGE_END_LENGTH = 20_000
_MOST_CAUSES = 3
_MOST_SAMPLES = 16


def failure_of(error: BaseException, at_s: float, code: UserCode, in_loader: bool = False) -> Failure:
    steps = list(traceback.walk_tb(error.__traceback__))
    raw = [code.in_its_cell((frame.f_code.co_name, frame.f_code.co_filename, line or 0)) for frame, line in steps]
    samples, transform = (_samples(steps), _transform(steps)) if in_loader else ((), None)
    frames = tuple(map(code.describe, shown_frames(raw)[-_MOST_FRAMES:]))
    name, module = type(error).__name__, module_name_of(type(error))
    computed = computed_among([name] * is_users_module(module, code), [module_file(module)], code)
    return Failure(at_s, os.getpid(), name, _message(error), frames, in_loader, samples, transform, None, computed)


def whole_numbers(indices: Any) -> tuple[int, ...]:
    """A sampler may give anything."""
    listed = indices if type(indices) in (list, tuple) else [indices]
    is_plain = (type(index) is int or type(index).__name__.startswith(("int", "uint")) for index in listed)
    return tuple(map(int, listed[:_MOST_SAMPLES])) if all(is_plain) else ()


def _message(error: BaseException) -> str:
    """With its causes, since libraries wrap an out-of-memory error in their own."""
    parts, cause = [_text(error)], error.__cause__ or error.__context__
    while cause is not None and len(parts) <= _MOST_CAUSES:
        parts.append(f"{type(cause).__name__}: {_text(cause)}")
        cause = cause.__cause__ or cause.__context__
    return "\n".join(parts)


def _text(error: BaseException) -> str:
    try:
        text = str(error)
    except Exception:  # noqa: BLE001 - the user's own __str__
        return ""
    is_long = len(text) > 2 * _MESSAGE_END_LENGTH
    return f"{text[:_MESSAGE_END_LENGTH]}\n{text[-_MESSAGE_END_LENGTH:]}" if is_long else text


def _samples(steps: list[Any]) -> tuple[int, ...]:
    """The one that Paddle's fetcher was at; or the batch, if it failed when they were put together."""
    for (frame, _), (called, _) in itertools.pairwise(steps):
        if frame.f_code.co_name == "fetch" and frame.f_code.co_filename.endswith("fetcher.py"):
            return whole_numbers(
                frame.f_locals.get("idx" if called.f_code.co_name == "__getitem__" else "batch_indices")
            )
    return ()


def _transform(steps: list[Any]) -> str | None:
    """The innermost object that was called like one."""
    for frame, _ in reversed(steps):
        if frame.f_code.co_name in ("__call__", "apply", "_apply_image") and "self" in frame.f_locals:
            return type(frame.f_locals["self"]).__name__
    return None
