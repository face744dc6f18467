"""Finds the line that stores things in a holder, by reading the code that is loaded."""

import ast
import sys
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace

from paddlemem.census import bounds, flow
from paddlemem.census.classes import module_file
from paddlemem.census.clues import Clue
from paddlemem.census.contents import ALLOCATORS
from paddlemem.census.matching import uses_of
from paddlemem.census.syntax import Module, Use, chain_of, last_name, parse, read_source
from paddlemem.run.code import RawFrame, UserCode
from paddlemem.run.records import Keeper

_MOST_FILES = 8
_MOST_KEEPERS = 4
# Tracing picks among statements that match equally well.
_MOST_RIVALS = 12
_FIGURE_CALLS = ("figure", "subplots", "subplot_mosaic", "matshow")


@dataclass(frozen=True)
class Keeping:
    keepers: tuple[Keeper, ...] = ()  # likeliest first
    bound: int | None = None
    is_emptied: bool = False


class CodeReader:
    """Lives for one census, so that no syntax tree stays in memory."""

    def __init__(self, code: UserCode) -> None:
        self._code = code
        self._modules: dict[str, Module] = {}

    def keeping(self, clue: Clue) -> Keeping:
        if clue.site:
            return Keeping((self._keeper_at(clue.site),))
        if clue.kind in ("output", "traceback"):
            return Keeping()
        if calls := self._making_calls(clue):
            return Keeping(calls)
        if clue.kind == "graph" and clue.is_bare:
            return self._stores(clue, flow.carries_a_graph, search_widely=False)
        if clue.kind in ("cycle", "copy_on_write"):
            return Keeping(self._stores(clue, _fills_or_sets).keepers)
        found = self._stores(clue, _grows)
        return found if found.keepers else self._stores(clue, _fills_or_sets)

    def _making_calls(self, clue: Clue) -> tuple[Keeper, ...]:
        """For what is kept by the mere making of it."""
        if clue.kind == "thread" and not clue.names:
            return self._calls(clue, clue.words[:1], also_as_argument=True)
        names = {"figure": _FIGURE_CALLS, "allocator": ALLOCATORS, "retrace": clue.words, "onednn": ("run",)}.get(
            clue.kind
        )
        return self._calls(clue, names) if names else ()

    def _stores(
        self, clue: Clue, keeps: Callable[[Use, list[Use], Module], bool], search_widely: bool = True
    ) -> Keeping:
        ranked: list[tuple[tuple[object, ...], Use, list[Use], Module]] = []
        for module in self._modules_with({name.name for name in clue.names if name.how != "self"}, clue, search_widely):
            matches = uses_of(clue.names, module)
            uses = [use for _, use in matches]
            ranked += [
                ((self._code.has(module.file), _is_repeated(use), score), use, uses, module)
                for score, use in matches
                if keeps(use, uses, module) and not _only_replaces(use, clue)
            ]
        if not ranked:
            return Keeping()
        best = max(rank for rank, *_ in ranked)
        rivals = [row[1:] for row in ranked if row[0] == best]
        keepers = tuple(self._keeper(use, module) for use, _, module in rivals[:_MOST_RIVALS])
        if not self._code.has(rivals[0][2].file):
            # A library's own method stores it, so the line to change is the one that calls that method.
            methods = {use.place.function.name for use, _, _ in rivals if use.place.function}
            return Keeping(self._calls(clue, methods) or (*keepers[:1], *self._handing_over(clue)))
        # The others are in older cells, or have the name by chance.
        current = [rival for rival in rivals if rival[2] is rivals[0][2]]
        limits = [bounds.written_bound(*rival, clue.numbers) or 0 for rival in current]
        is_emptied = all(bounds.is_emptied(*rival, clue.numbers) for rival in current)
        return Keeping(keepers, max(limits) if all(limits) else None, is_emptied)

    def _calls(self, clue: Clue, names: Collection[str], also_as_argument: bool = False) -> tuple[Keeper, ...]:
        found = []
        for module in self._modules_with(names, replace(clue, files=tuple(filter(self._code.has, clue.files))), True):
            for use in module.uses:
                if use.action == "call" and isinstance(call := use.node, ast.Call):
                    given = [*call.args, *(keyword.value for keyword in call.keywords)] if also_as_argument else []
                    if any(last_name(chain) in names for chain in (use.chain, *map(chain_of, given))):
                        found.append((use, module))
        found.sort(key=lambda pair: (not pair[0].place.loops, not pair[0].place.function))
        return tuple(self._keeper(*pair) for pair in found[:_MOST_KEEPERS])

    def _handing_over(self, clue: Clue) -> list[Keeper]:
        """Calls on an object along the path, as in `log.debug(x)`. Only a trace can tell whether one is the keeper."""
        calls = [
            (use, module)
            for module in self._modules_with(clue.words[:-1], replace(clue, names=()), search_widely=False)
            for use in module.uses
            if use.action == "call" and last_name(use.chain[:-1]) in clue.words[:-1]
        ]
        return [self._keeper(*pair) for pair in calls[: 4 * _MOST_KEEPERS]]

    def _keeper(self, use: Use, module: Module) -> Keeper:
        function = use.place.function.name if use.place.function else "<module>"
        return Keeper(self._code.describe((function, module.file, use.node.lineno)), flow.feeding_lines(use, module))

    def _keeper_at(self, site: RawFrame) -> Keeper:
        """A cached function keeps what its whole body makes."""
        module = self._module(site[1], self._text(site[1]))
        body = [use.node.lineno for use in module.uses if use.place.function and use.place.function.name == site[0]]
        is_definition = bool(body) and site[2] < min(body)
        return Keeper(self._code.describe(site), tuple(dict.fromkeys([site[2], *(body if is_definition else [])])))

    def _modules_with(self, words: Collection[str], clue: Clue, search_widely: bool) -> Iterator[Module]:
        """A cell that ran later replaces what an earlier one defined, so it comes first."""
        code = self._code
        owners = [file for file in clue.files[:_MOST_FILES] if not code.has(file)] if clue.names else []
        everywhere = filter(code.has, map(module_file, list(sys.modules))) if search_widely else ()
        files = dict.fromkeys([*filter(code.has, clue.files), *reversed(code.cells), *owners, *everywhere])
        found = 0
        for file in files:
            text = self._text(file)
            if found < _MOST_FILES and any(word.rpartition("__")[2] in text for word in words):
                found += 1
                yield self._module(file, text)

    def _module(self, file: str, text: str) -> Module:
        if file not in self._modules:
            self._modules[file] = parse(file, text)
        return self._modules[file]

    def _text(self, file: str) -> str:
        if cell := self._code.cells.get(file):
            return "\n".join(line.rstrip("\n") for line in cell.lines)
        return read_source(file)


def _is_repeated(use: Use) -> bool:
    is_in_method = use.place.function is not None and use.place.function.name != "__init__"
    return (bool(use.place.loops) or is_in_method) and not any(map(bounds.is_first_time, use.place.conditions[-1:]))


def _only_replaces(use: Use, clue: Clue) -> bool:
    return clue.container in ("list", "deque") and use.action == "add" and isinstance(use.node, ast.Assign)


def _grows(use: Use, _others: list[Use], module: Module) -> bool:
    is_trimming = isinstance(use.value, ast.Subscript) and chain_of(use.value.value) == use.chain
    return use.action == "add" or (flow.builds_on_itself(use, module) and not is_trimming)


def _fills_or_sets(use: Use, _others: list[Use], _module: Module) -> bool:
    return use.action != "remove"
