"""How values flow into a statement, and whether the code ever lets go of what it keeps."""

import ast
from collections.abc import Iterator, Sequence

from paddlemem.census.matching import values_of
from paddlemem.census.syntax import Chain, Loop, Module, Place, Use, chain_of, chains_in, last_name

_DEEPEST_FLOW = 5
_MOST_FEEDS = 24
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
    lines = [line for each in (use, *feeding(use, module)) for line in _lines(each.node)]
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
        and (_cuts_graph(other) or not builds_on_itself(other, module))
        for other in others
        if other.action == "assign"
    )


def is_emptied(use: Use, others: Sequence[Use], module: Module) -> bool:
    """Whether the loop that fills a holder also empties it, or the function that fills it checks its length."""
    if any(_length_limits(use, {use.chain}, only_upper=True)):
        return True
    for other in others:
        is_reset = other.action == "assign" and other.chain == use.chain
        is_reset = is_reset and (_cuts_graph(other) or not builds_on_itself(other, module))
        is_in_loop = bool(use.place.loops) and use.place.loops[0] in other.place.loops
        is_checked = other.place.function is use.place.function and any(_length_limits(other, {other.chain}))
        # Taking one item out now and then is no bound: the loop may add them faster.
        if (is_in_loop and (is_reset or _clears(other))) or (is_checked and (is_reset or other.action == "remove")):
            return True
    return False


def written_bound(use: Use, others: Sequence[Use], module: Module, numbers: dict[str, int]) -> int | None:
    """From `if len(x) < N: x.append(...)`, `if len(x) > N: x.pop(0)`, `x = x[-N:]` and `del x[:-N]`."""
    chains = {each.chain for each in others}
    near = [other for other in others if other.place.function is use.place.function and other is not use]
    limits = list(_length_limits(use, chains, only_upper=True))
    for other in near:
        if other.action in ("remove", "assign") and other.node is not use.node:
            limits += _length_limits(other, chains)
            limits += _slice_limits(other, chains)
    values = (_number(limit, use.place, module, numbers) for limit in limits)
    return next((value for value in values if value), None)


def _clears(use: Use) -> bool:
    return isinstance(use.node, ast.Call) and last_name(chain_of(use.node.func)) in ("clear", "truncate")


def _length_limits(use: Use, chains: set[Chain], only_upper: bool = False) -> Iterator[ast.expr]:
    for condition in use.place.conditions:
        is_in_else = any(use.node is node for branch in condition.orelse for node in ast.walk(branch))
        for test in ast.walk(condition.test):
            match test:
                case ast.Compare(left=ast.Call(func=ast.Name(id="len"), args=[of]), ops=[op], comparators=[limit]):
                    is_below = isinstance(op, ast.Lt | ast.LtE | ast.NotEq) != is_in_else
                    if chain_of(of) in chains and is_below == only_upper:
                        yield limit


def _slice_limits(use: Use, chains: set[Chain]) -> Iterator[ast.expr]:
    for node in ast.walk(use.node):
        match node:
            case ast.Subscript(value=of, slice=ast.Slice(lower=lower, upper=upper)) if chain_of(of) in chains:
                limit = upper if use.action == "remove" else lower
                if isinstance(limit, ast.UnaryOp) and isinstance(limit.op, ast.USub):
                    yield limit.operand


def _number(node: ast.expr, place: Place, module: Module, numbers: dict[str, int], detours: int = 2) -> int | None:
    if isinstance(node, ast.Constant):
        return node.value if type(node.value) is int else None
    names = [name or "" for _, name in chain_of(node) if name not in ("self", "cls")]
    if isinstance(node, ast.Name) and place.function and detours:
        given = {
            _number(value, use.place, module, numbers, detours - 1) for value, use in values_of(node.id, place, module)
        }
        if given - {None}:
            return given.pop() if len(given) == 1 else None
    return numbers.get(".".join(names))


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
