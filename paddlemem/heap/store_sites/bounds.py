"""Whether the code that fills a holder also limits it or lets go of what is in it."""

import ast
from collections.abc import Iterator, Sequence

from paddlemem.heap.store_sites import flow
from paddlemem.heap.store_sites.matching import values_of
from paddlemem.heap.store_sites.syntax import Chain, Condition, Module, Place, Use, chain_of, last_name


def is_emptied(use: Use, others: Sequence[Use], module: Module, numbers: dict[str, int]) -> bool:
    """Whether the loop that fills a holder also empties it, or its length is checked against some limit."""
    if any(chain_of(limit) or isinstance(limit, ast.Constant) for limit, _ in _limits(use, others, module, numbers)):
        return True
    for other in others:
        # A key that is not written out may be a new one each time.
        is_whole = other.chain == use.chain and ("key", None) not in other.chain
        is_reset = other.action == "assign" and is_whole and flow.starts_afresh(other, module)
        # Taking one item out now and then is no bound: the loop may add them faster.
        is_cleared = isinstance(other.node, ast.Call) and last_name(chain_of(other.node.func)) in ("clear", "truncate")
        is_in_loop = bool(use.place.loops) and use.place.loops[0] in other.place.loops
        guards = [guard for guard in other.place.conditions if guard not in use.place.conditions]
        recurs = not any(is_first_time(guard) or _is_switched_off(guard, module, numbers) for guard in guards)
        if is_in_loop and (is_reset or is_cleared) and recurs and not _serves_another(other, use, others):
            return True
    return False


def written_bound(use: Use, others: Sequence[Use], module: Module, numbers: dict[str, int]) -> int | None:
    values = (_number(limit, place, module, numbers) for limit, place in _limits(use, others, module, numbers))
    return next((value for value in values if value), None)


def is_first_time(condition: Condition) -> bool:
    """A branch that sets something up once, such as that of `if x is None` or `if epoch == 0`."""
    match condition.test:
        case None:
            return True  # after a failed lookup
        case ast.UnaryOp(op=ast.Not(), operand=operand) if not _is_periodic(operand):
            return condition.holds
        case ast.Compare(left=left, ops=[op], comparators=[right]) if not _is_periodic(left):
            is_at_start = isinstance(right, ast.Constant) and right.value in (None, 0, 1)
            if isinstance(op, ast.NotIn) or (is_at_start and isinstance(op, ast.Is | ast.Eq)):
                return condition.holds
            is_later = isinstance(op, ast.In) or (is_at_start and isinstance(op, ast.IsNot | ast.NotEq | ast.Gt))
            return is_later and not condition.holds
    return False


def _is_periodic(node: ast.expr) -> bool:
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mod)


def _is_switched_off(condition: Condition, module: Module, numbers: dict[str, int]) -> bool:
    chain = chain_of(condition.test)
    varies = any(use.action == "assign" and use.chain == chain and use.place.loops for use in module.uses)
    return bool(chain) and condition.holds and not varies and numbers.get(_dotted(chain)) == 0


def _limits(
    use: Use, others: Sequence[Use], module: Module, numbers: dict[str, int]
) -> Iterator[tuple[ast.expr, Place]]:
    """From `if len(x) < N: x.append(...)`, `if len(x) > N: x.pop(0)`, `x = x[-N:]`, `del x[:-N]` and `i % N`."""
    chains = {each.chain for each in others}
    targets = use.node.targets if isinstance(use.node, ast.Assign) and use.action == "add" else []
    # A ring appends while its index is at the end, and a table has the index as its key.
    indexes = [*_length_limits(use, chains, is_full=True), *(t.slice for t in targets if isinstance(t, ast.Subscript))]
    lengths = [
        limit
        for limit in _length_limits(use, chains, is_full=False)
        if all(_is_switched_off(way, module, numbers) for way in _ways_around(limit, use, chains))
    ]
    moduli = filter(None, (_modulus(index, use, module) for index in [*indexes, *lengths]))
    yield from ((limit, use.place) for limit in (*moduli, *lengths))
    for other in others:
        is_trimming = other.action == "remove" or (other.chain == use.chain and _replaces_it(other))
        is_its_own = other.node is not use.node and not _serves_another(other, use, others)
        if is_trimming and is_its_own and _runs_with(other, use, module):
            limits = (*_length_limits(other, chains, is_full=True), *_slice_limits(other, chains))
            yield from ((limit, other.place) for limit in limits)


def _ways_around(limit: ast.expr, use: Use, chains: set[Chain]) -> Iterator[Condition]:
    """In `if flag or len(x) < N`, the flag. Not `N is None` or `key in x`, which let nothing more in under a limit."""
    for condition in use.place.conditions:
        for test, holds in _parts(condition.test, condition.holds) if condition.test else ():
            is_either = isinstance(test, ast.BoolOp) and isinstance(test.op, ast.Or) == holds
            if isinstance(test, ast.BoolOp) and is_either and limit in ast.walk(test):
                for way in test.values:
                    named = {chain_of(node) for node in ast.walk(way) if isinstance(node, ast.expr)} - {()}
                    if named.isdisjoint({*chains, chain_of(limit)}):
                        yield Condition(way, holds)


def _parts(test: ast.expr, holds: bool) -> Iterator[tuple[ast.expr, bool]]:
    """A test and those that it is made of, each with the outcome that leads into the branch."""
    yield test, holds
    match test:
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            yield from _parts(operand, not holds)
        case ast.BoolOp(values=values):
            yield from (part for value in values for part in _parts(value, holds))


def _replaces_it(use: Use) -> bool:
    """Assigning to a parameter leaves the caller's object as it was, unless the new one is returned or used again."""
    function = use.place.function
    if use.action != "assign" or function is None or use.place.loops or len(use.chain) > 1:
        return use.action == "assign"
    name = last_name(use.chain)
    results = (node for each in ast.walk(function) if isinstance(each, ast.Return) for node in ast.walk(each))
    is_parameter = any(isinstance(each, ast.arg) and each.arg == name for each in ast.walk(function.args))
    return not is_parameter or any(isinstance(node, ast.Name) and node.id == name for node in results)


def _serves_another(trimming: Use, use: Use, others: Sequence[Use]) -> bool:
    """Whether it lies in a branch that `use` is not in, and that does its own adding."""
    branches = {guard for guard in trimming.place.conditions[:-1] if guard not in use.place.conditions}
    return any(other.action == "add" and branches.intersection(other.place.conditions) for other in others)


def _runs_with(other: Use, use: Use, module: Module) -> bool:
    function = other.place.function
    if function is use.place.function or function is None or function.name == "__setitem__":
        return True
    return any(call.action == "call" and last_name(call.chain) == function.name for call in module.uses)


def _length_limits(use: Use, chains: set[Chain], is_full: bool) -> Iterator[ast.expr]:
    """What the holder's length is compared with, where the statement runs only if it is full, or only if it is not."""
    for condition in use.place.conditions:
        tests = _parts(condition.test, condition.holds) if condition.test and not is_first_time(condition) else ()
        for test, holds in tests:
            if not (isinstance(test, ast.Compare) and len(test.ops) == 1):
                continue
            left, right = test.left, test.comparators[0]
            for length, limit, below in ((left, right, (ast.Lt, ast.LtE)), (right, left, (ast.Gt, ast.GtE))):
                is_below = isinstance(test.ops[0], (*below, ast.NotEq)) == holds
                is_trivial = isinstance(limit, ast.Constant) and limit.value in (0, 1)
                if _measured(length) in chains and not is_trivial and is_below != is_full:
                    yield limit


def _measured(node: ast.expr) -> Chain:
    match node:
        case ast.Call(func=ast.Name(id="len"), args=[of]):
            return chain_of(of)
    return ()


def _modulus(index: ast.expr, use: Use, module: Module) -> ast.expr | None:
    """`N`, if the index is `... % N` or is set to that in the same function."""
    chain = chain_of(index)
    settings = [
        o.value for o in module.uses_in(use.place.function) if o.action == "assign" and chain and o.chain == chain
    ]
    return next((v.right for v in (index, *settings) if isinstance(v, ast.BinOp) and isinstance(v.op, ast.Mod)), None)


def _slice_limits(use: Use, chains: set[Chain]) -> Iterator[ast.expr]:
    for node in ast.walk(use.node) if not isinstance(use.node, ast.For) else ():
        match node:
            case ast.Subscript(value=of, slice=ast.Slice(lower=lower, upper=upper)) if chain_of(of) in chains:
                limit = upper if use.action == "remove" else lower
                if isinstance(limit, ast.UnaryOp) and isinstance(limit.op, ast.USub):
                    yield limit.operand


def _number(node: ast.expr, place: Place, module: Module, numbers: dict[str, int], detours: int = 2) -> int | None:
    if isinstance(node, ast.Constant):
        return node.value if type(node.value) is int else None
    if isinstance(node, ast.Name) and place.function and detours:
        values = values_of(node.id, place, module)
        given = {_number(value, use.place, module, numbers, detours - 1) for value, use in values}
        if given - {None}:
            return given.pop() if len(given) == 1 else None
    return numbers.get(_dotted(chain_of(node)))


def _dotted(chain: Chain) -> str:
    return ".".join(name or "" for _, name in chain if name not in ("self", "cls"))
