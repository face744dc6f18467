"""Reads the code around the line that stores things in a holder, and finds a likely line until one is observed."""

import ast
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from paddlemem.core.run.records import StoreSite
from paddlemem.core.run.user_code import RawFrame, UserCode
from paddlemem.heap.classes import module_file
from paddlemem.heap.contents import ALLOCATORS
from paddlemem.heap.holder_info import HolderInfo
from paddlemem.heap.store_sites import bounds, flow
from paddlemem.heap.store_sites.matching import uses_of
from paddlemem.heap.store_sites.syntax import Module, Use, chain_of, last_name, parse, read_source

_MOST_FILES = 8
_MOST_STORE_SITES = 4
_MOST_CALLERS = 8
# Tracing picks among statements that match equally well.
_MOST_CANDIDATES = 12
_HOOK_CALLS = ("register_hook", "_register_grad_hook", "_register_backward_hook")
_FIGURE_CALLS = ("figure", "subplots", "subplot_mosaic", "matshow")


@dataclass(frozen=True)
class Storing:
    store_sites: tuple[StoreSite, ...] = ()  # likeliest first
    bound: int | None = None
    is_emptied: bool = False


class CodeReader:
    """Lives for one heap snapshot, so that no syntax tree stays in memory."""

    def __init__(self, code: UserCode) -> None:
        self._code = code
        self._modules: dict[str, Module] = {}

    def storing(self, info: HolderInfo) -> Storing:
        if info.site:
            return Storing((self._store_site_at(info.site),))
        if info.kind in ("output", "traceback"):
            return Storing()
        if calls := self._making_calls(info):
            return Storing(calls)
        if info.kind == "graph" and info.is_bare:
            return self._stores(info, flow.carries_a_graph, search_widely=False)
        if info.kind in ("cycle", "copy_on_write"):
            return Storing(self._stores(info, _fills_or_sets).store_sites)
        found = self._stores(info, _grows)
        return found if found.store_sites else self._stores(info, _sets_repeatedly)

    def observed(self, info: HolderInfo, stacks: Sequence[Sequence[RawFrame]]) -> Storing:
        """For the stacks, outermost frame first, that were running when the holder grew."""
        found = [self._observed(info, stack) for stack in stacks[:_MOST_STORE_SITES]]
        limits = [each.bound or 0 for each in found]
        sites = tuple(site for each in found for site in each.store_sites)
        return Storing(sites, max(limits) if all(limits) else None, all(each.is_emptied for each in found))

    def _observed(self, info: HolderInfo, stack: Sequence[RawFrame]) -> Storing:
        code = self._code
        *callers, place = [frame for frame in stack if code.has(frame[1])] or stack[-1:]
        module = self._module(place[1], self._text(place[1]) if code.has(place[1]) else "")
        own = [use for _, use in uses_of(info.names, module)] if info.names else []
        use = flow.statement_at(place[2], module, own)
        above = [frame[2] for frame in takewhile(lambda frame: frame[1] == place[1], reversed(callers))]
        feeds = [place[2], *(flow.lines_feeding_through(use, above, module) if use else ())]
        if info.site and info.site[1] == place[1]:
            feeds += self._store_site_at(info.site).feeds
        site = StoreSite(
            code.describe(place),
            tuple(dict.fromkeys(feeds)),
            is_observed=True,
            library_frame=None if stack[-1] == place else code.describe(stack[-1]),
            callers=tuple(map(code.describe, callers[-_MOST_CALLERS:])),
        )
        # In `figure = plt.figure()` it is the call that stores, and the variable says nothing of the holder.
        is_store = use and (use.action == "add" or use in own or flow.builds_on_itself(use, module))
        if not (use and is_store) or (info.is_bare and info.kind == "graph"):
            return Storing((site,))
        # Whatever it calls the holder here, the same expression in the same function means it too.
        alike = (each for each in module.uses_in(use.place.function) if each.chain == use.chain)
        own += [each for each in alike if each.action in ("add", "assign", "remove") and each not in own]
        return Storing(
            (site,),
            bounds.written_bound(use, own, module, info.numbers),
            bounds.is_emptied(use, own, module, info.numbers),
        )

    def _making_calls(self, info: HolderInfo) -> tuple[StoreSite, ...]:
        """For what is kept by the mere making of it."""
        if info.kind == "thread" and not info.names:
            return self._calls(info, info.words[:1], also_as_argument=True)
        if info.kind == "hook" and not info.names:
            naming = self._calls(info, info.words[0].split(".")[-1:], also_as_argument=True)
            registering = self._calls(info, _HOOK_CALLS)
            return tuple(site for site in naming if site in registering) or registering or naming
        names = {"figure": _FIGURE_CALLS, "allocator": ALLOCATORS, "retrace": info.words, "onednn": ("run",)}.get(
            info.kind
        )
        return self._calls(info, names) if names else ()

    def _stores(
        self, info: HolderInfo, keeps: Callable[[Use, list[Use], Module], bool], search_widely: bool = True
    ) -> Storing:
        ranked: list[tuple[tuple[object, ...], Use, list[Use], Module]] = []
        for module in self._modules_with({name.name for name in info.names if name.how != "self"}, info, search_widely):
            matches = uses_of(info.names, module)
            uses = [use for _, use in matches]
            ranked += [
                ((_is_repeated(use), score), use, uses, module)
                for score, use in matches
                if keeps(use, uses, module) and not _only_replaces(use, info)
            ]
        if not ranked:
            return Storing()
        best = max(rank for rank, *_ in ranked)
        likeliest = [row[1:] for row in ranked if row[0] == best]
        store_sites = tuple(self._store_site(use, module) for use, _, module in likeliest[:_MOST_CANDIDATES])
        # The others are in older cells, or have the name by chance.
        current = [each for each in likeliest if each[2] is likeliest[0][2]]
        limits = [bounds.written_bound(*each, info.numbers) or 0 for each in current]
        is_emptied = all(bounds.is_emptied(*each, info.numbers) for each in current)
        return Storing(store_sites, max(limits) if all(limits) else None, is_emptied)

    def _calls(self, info: HolderInfo, names: Collection[str], also_as_argument: bool = False) -> tuple[StoreSite, ...]:
        found = []
        for module in self._modules_with(names, info, search_widely=True):
            for use in module.uses:
                if use.action == "call" and isinstance(call := use.node, ast.Call):
                    given = [*call.args, *(keyword.value for keyword in call.keywords)] if also_as_argument else []
                    if any(last_name(chain) in names for chain in (use.chain, *map(chain_of, given))):
                        found.append((use, module))
        found.sort(key=lambda pair: (not pair[0].place.loops, not pair[0].place.function))
        return tuple(self._store_site(*pair) for pair in found[:_MOST_STORE_SITES])

    def _store_site(self, use: Use, module: Module) -> StoreSite:
        function = use.place.function.name if use.place.function else "<module>"
        return StoreSite(self._code.describe((function, module.file, use.node.lineno)), flow.feeding_lines(use, module))

    def _store_site_at(self, site: RawFrame) -> StoreSite:
        """A cached function keeps what its whole body makes."""
        module = self._module(site[1], self._text(site[1]))
        body = [use.node.lineno for use in module.uses if use.place.function and use.place.function.name == site[0]]
        is_definition = bool(body) and site[2] < min(body)
        return StoreSite(self._code.describe(site), tuple(dict.fromkeys([site[2], *(body if is_definition else [])])))

    def _modules_with(self, words: Collection[str], info: HolderInfo, search_widely: bool) -> Iterator[Module]:
        """The user's own. A cell that ran later replaces what an earlier one defined, so it comes first."""
        code = self._code
        everywhere = filter(code.has, map(module_file, list(sys.modules))) if search_widely else ()
        files = dict.fromkeys([*filter(code.has, info.files), *reversed(code.cells), *everywhere])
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


def _only_replaces(use: Use, info: HolderInfo) -> bool:
    return info.container in ("list", "deque") and use.action == "add" and isinstance(use.node, ast.Assign)


def _grows(use: Use, _others: list[Use], module: Module) -> bool:
    is_trimming = isinstance(use.value, ast.Subscript) and chain_of(use.value.value) == use.chain
    return use.action == "add" or (flow.builds_on_itself(use, module) and not is_trimming)


def _fills_or_sets(use: Use, _others: list[Use], _module: Module) -> bool:
    return use.action != "remove"


def _sets_repeatedly(use: Use, _others: list[Use], _module: Module) -> bool:
    return use.action != "remove" and _is_repeated(use)
