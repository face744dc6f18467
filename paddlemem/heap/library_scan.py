"""Libraries are too large for a heap snapshot. Counting the items in their variables shows which of them to include."""

import sys
from typing import Any

from paddlemem.core.run.user_code import UserCode
from paddlemem.heap.classes import (
    ClassFacts,
    class_namespace,
    facts_of,
    instance_dict,
    module_name_of,
    module_namespace,
)

LibraryName = tuple[str, str]  # module and variable

_DEPTH = 4
_MOST_FOLLOWED = 24
_MOST_OBJECTS = 60_000
# Their tables grow with imports and tracebacks, and with paddlemem's own work.
_SKIPPED = {"sys", "builtins", "linecache", "importlib", "typing", "re", "copyreg", "threading", "__main__"}
_SKIPPED |= {"paddlemem", "IPython", "ipykernel", "memray"}
_CONTAINERS = ("list", "dict", "set", "deque")


def count_library_items(code: UserCode) -> dict[LibraryName, int]:
    counter, counts = _ItemCounter(), {}
    for module, loaded in list(sys.modules.items()):
        namespace = module_namespace(loaded)
        file = namespace.get("__file__")
        if type(file) is str and module.partition(".")[0] not in _SKIPPED and not code.has(file):
            for name, value in list(namespace.items()):
                if type(name) is str and not name.startswith("__") and (count := counter.of_variable(module, value)):
                    counts[module, name] = count
    return counts


class _ItemCounter:
    def __init__(self) -> None:
        self._facts: dict[int, ClassFacts] = {}
        self._seen: set[int] = set()

    def of_variable(self, module: str, value: Any) -> int:
        if self._facts_of(value).family != "class":
            return self._count(value, _DEPTH)
        if module_name_of(value) != module:
            return 0
        attributes = (held for name, held in class_namespace(value).items() if not name.startswith("__"))
        return sum(self._count(held, 1) for held in attributes if self._facts_of(held).family in _CONTAINERS)

    def _count(self, value: Any, depth: int) -> int:
        facts = self._facts_of(value)
        if facts.family == "lru":
            return int(facts.base.cache_info(value).currsize)
        is_instance = facts.family in ("other", "queue") and facts.has_dict and not facts.is_native
        if not (is_instance or facts.family in _CONTAINERS) or id(value) in self._seen:
            return 0
        self._seen.add(id(value))
        container, base = (instance_dict(value), dict) if is_instance else (value, facts.base)
        count: int = base.__len__(container)
        if depth > 1 and count <= _MOST_FOLLOWED and len(self._seen) < _MOST_OBJECTS:
            items = list(dict.values(container) if base is dict else base.__iter__(container))
            count += sum(self._count(item, depth - 1) for item in items)
        return count

    def _facts_of(self, value: object) -> ClassFacts:
        if (facts := self._facts.get(id(type(value)))) is None:
            facts = self._facts[id(type(value))] = facts_of(type(value), None)
        return facts
