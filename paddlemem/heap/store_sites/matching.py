"""Whether an expression in the source names a holder."""

import ast
from collections.abc import Iterator, Sequence
from typing import cast

from paddlemem.heap.holder_info import Name
from paddlemem.heap.store_sites.syntax import Chain, Function, Module, Place, Use, chain_of, last_name


def uses_of(names: Sequence[Name], module: Module) -> list[tuple[int, Use]]:
    """Each use that may mean the holder, with how sure that is. Calls are left out."""
    found = []
    for use in module.uses:
        if use.action in ("add", "assign", "remove") and use.chain:
            meanings = [(use.chain, use.place)]
            # Watching shows a store under any name, but not the trimming that starts once the holder is full.
            if use.action == "remove":
                given = values_of(use.chain[0][1], use.place, module)
                meanings += [((*meant, *use.chain[1:]), at.place) for value, at in given if (meant := chain_of(value))]
            if score := max(_score(name, *meaning, module) for meaning in meanings for name in names):
                found.append((score, use))
    return found


def values_of(name: str | None, place: Place, module: Module) -> Iterator[tuple[ast.expr, Use]]:
    """What a variable is set to, and what callers pass for it."""
    function = place.function
    parameters = [argument.arg for argument in _parameters(function)] if function else []
    for use in module.uses:
        if use.action == "assign" and use.place.function is function and use.chain == (("name", name),) and use.value:
            yield use.value, use
        elif function and name in parameters and use.action == "call" and last_name(use.chain) == function.name:
            call, position = cast(ast.Call, use.node), parameters.index(name) - (parameters[0] in ("self", "cls"))
            given = [*call.args[position : position + 1], *(k.value for k in call.keywords if k.arg == name)]
            yield from ((value, use) for value in given)


def _parameters(function: Function) -> list[ast.arg]:
    return [*function.args.posonlyargs, *function.args.args, *function.args.kwonlyargs]


def _score(name: Name, chain: Chain, place: Place, module: Module) -> int:
    """Zero if the chain cannot mean the name."""
    if name.how == "self":
        return int(last_name(chain) == "self" and place.class_name in name.owners)
    if last_name(chain) != name.name and not name.name.endswith(f"_{place.class_name}{last_name(chain)}"):
        return 0
    index = max(index for index, (how, _) in enumerate(chain) if how != "key")
    keys = [key for _, key in chain[index + 1 :]]
    pairs = list(zip(keys, name.keys, strict=False))
    if len(keys) < len(name.keys) or any(None not in pair and pair[0] != pair[1] for pair in pairs):
        return 0
    score = _score_of_attribute(name, chain[:index], place) if index else _score_of_variable(name, place, module)
    return score and score + 2 * (len(keys) == len(name.keys)) + sum(ours == theirs for ours, theirs in pairs)


def _score_of_attribute(name: Name, owner: Chain, place: Place) -> int:
    if name.how != "attribute":
        is_module = name.how == "global" and bool(name.parent) and last_name(owner) not in ("self", "cls")
        return (4 if last_name(owner) == name.parent else 1) if is_module else 0
    if owner in ((("name", "self"),), (("name", "cls"),)) and name.owners:
        return 5 if place.class_name in name.owners else 0
    return 5 if last_name(owner) == name.parent else 3


def _score_of_variable(name: Name, place: Place, module: Module) -> int:
    home = next((each for each in reversed(place.functions) if _is_local(name.name, each, module)), None)
    if name.how == "global":
        # Another file means the same variable only if it imports it.
        is_namesake = name.file not in ("", module.file) and _is_local(name.name, None, module)
        return 0 if home or is_namesake else 4
    if name.how == "local":
        return 5 if home and home.name == name.function else 0
    return 4 if name.how == "inside" and home else 0


def _is_local(name: str, function: Function | None, module: Module) -> bool:
    if name in module.outer_names.get(function, ()):
        return False
    assigned = (use.chain for use in module.uses_in(function) if use.action == "assign")
    return (
        any(parameter.arg == name for parameter in (_parameters(function) if function else ()))
        or (("name", name),) in assigned
    )
