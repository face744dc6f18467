"""How values flow into a statement."""

import ast
from collections.abc import Sequence

from paddlemem.heap.store_sites.syntax import Loop, Module, Use, chain_of, chains_in, last_name

_DEEPEST_FLOW = 5
_MOST_FEEDS = 32
_STORES_FIRST = ("add", "assign", "statement", "call")
_STEP_CALLS = {"step", "minimize", "backward"}
_CUTS_THE_GRAPH = {"detach", "item", "numpy", "float"}


def feeding(use: Use, module: Module) -> list[Use]:
    """The assignments in the same function that the statement's value comes from, nearest first."""
    assignments = [other for other in module.uses_in(use.place.function) if other.action == "assign"]
    if use.place.loops:
        assignments = [other for other in assignments if use.place.loops[0] in other.place.loops]
    found: list[Use] = []
    wanted = chains_in(use.value) - ({use.chain} if use.action == "add" else set())
    for _ in range(_DEEPEST_FLOW):
        news = [other for other in assignments if other.chain in wanted and not any(other is f for f in found)]
        found += news
        wanted = set().union(*(chains_in(other.value) for other in news))
    return found


def feeding_lines(use: Use, module: Module) -> tuple[int, ...]:
    """A function that stores its argument is fed by its callers too."""
    name = use.place.function.name if use.place.function else None
    calls = [call for call in module.uses if call.action == "call" and last_name(call.chain) == name]
    uses = [each for start in (use, *calls) for each in (start, *feeding(start, module))]
    lines = [line for each in uses for line in _lines(each.node)]
    return tuple(dict.fromkeys(lines))[:_MOST_FEEDS]


def statement_at(line: int, module: Module, preferred: Sequence[Use] = ()) -> Use | None:
    """What a line does: a store before a call, and one of `preferred` before any other."""
    found = [use for use in module.uses if use.action != "remove" and line in _lines(use.node)]
    return min(found, key=lambda use: (use not in preferred, _STORES_FIRST.index(use.action)), default=None)


def lines_feeding_through(use: Use, callers: Sequence[int], module: Module) -> tuple[int, ...]:
    """`callers` are the lines that led to it, innermost first. Each counts while an argument is what is passed on."""
    lines: list[int] = []
    for caller in (*callers, 0):
        uses = (use, *feeding(use, module))
        lines += [line for each in uses for line in _lines(each.node)]
        read = {chain[0][1] for each in uses for chain in chains_in(each.value)}
        arguments = ast.walk(use.place.function.args) if use.place.function else ()
        is_passed = any(isinstance(each, ast.arg) and each.arg in read - {"self", "cls"} for each in arguments)
        if not (is_passed and (call := statement_at(caller, module))):
            break
        use = call
    return tuple(dict.fromkeys(lines))[:_MOST_FEEDS]


def builds_on_itself(use: Use, module: Module) -> bool:
    """As in `total += loss`, `state = cell(x, state)` and `all = concatenate([all, new])`."""
    if use.action != "assign" or isinstance(use.node, ast.For):
        return False
    values = [each.value for each in (use, *feeding(use, module))]
    return isinstance(use.node, ast.AugAssign) or any(use.chain in chains_in(value) for value in values)


def carries_a_graph(use: Use, others: Sequence[Use], module: Module) -> bool:
    """Whether each step's value is built on that of the step before. `others` are all uses of the variable."""
    place = use.place
    is_variable = use.chain[0][1] not in ("self", "cls") and use.chain[0][1] not in module.outer_names.get(
        place.function, ()
    )
    if not builds_on_itself(use, module) or _cuts_graph(use):
        return False
    if (
        is_variable
        and len(use.chain) == 1
        and (not place.loops or (place.function and place.function.name == "forward"))
    ):
        return False
    loop = _step_loop(use, module)
    return not any(
        (loop in other.place.loops if loop else other.place.function is place.function)
        and set(other.place.conditions) <= set(place.conditions)
        and starts_afresh(other, module)
        for other in others
        if other.action == "assign"
    )


def starts_afresh(use: Use, module: Module) -> bool:
    return _cuts_graph(use) or not builds_on_itself(use, module)


def _step_loop(use: Use, module: Module) -> Loop | None:
    """The innermost loop around the statement that trains; else the outermost."""
    steps = [other for other in module.uses if other.action == "call" and last_name(other.chain) in _STEP_CALLS]
    training = [loop for loop in use.place.loops if any(loop in step.place.loops for step in steps)]
    return training[-1] if training else next(iter(use.place.loops), None)


def _cuts_graph(use: Use) -> bool:
    """`h = h.detach()`, or each part of it in turn."""
    value = use.value
    if isinstance(value, ast.Call) and last_name(chain_of(value.func)) in ("tuple", "list") and value.args:
        value = value.args[0]
    if isinstance(value, ast.ListComp | ast.GeneratorExp):
        value = value.elt
    parts = value.elts if isinstance(value, ast.Tuple | ast.List) else [value]
    is_replaced = not isinstance(use.node, ast.AugAssign)
    return is_replaced and all(
        isinstance(p, ast.Call) and last_name(chain_of(p.func)) in _CUTS_THE_GRAPH for p in parts
    )


def _lines(node: ast.stmt | ast.expr) -> range:
    last = node.iter.end_lineno if isinstance(node, ast.For) else node.end_lineno
    return range(node.lineno, (last or node.lineno) + 1)
