"""What the source alone tells. Each script marks the line that should be named with `# keeps`."""

import textwrap

import pytest

from paddlemem.heap.store_sites.bounds import written_bound
from paddlemem.heap.store_sites.syntax import parse
from tests.heap.scripts import run
from tests.support import line_of

LOOP = """
for step in range(5):
    {}
    take_snapshot()
"""
STORE_SITES = {
    'history["grad"]': (
        """
        history = {"loss": [], "grad": []}
        def record():
            history["loss"].append(0.5)
            history["grad"].append(np.ones(2**16))  # keeps
        """,
        "record()",
    ),
    "train.values": (
        """
        class Other:
            def add(self): self.values.append(1)
        class Meter:
            def __init__(self): self.values = []
            def add(self): self.values += [np.ones(2**16)]  # keeps
        train = Meter()
        """,
        "train.add()",
    ),
    "shared": (
        """
        class Logger:
            def __init__(self, sink): self.sink = sink
            def log(self): self.sink[len(self.sink)] = np.ones(2**16)  # keeps
        shared = {}
        logger = Logger(shared)
        """,
        "logger.log()",
    ),
    "load.<seen>": (
        """
        def load(seen=[]): seen.append(np.ones(2**16))  # keeps
        """,
        "load()",
    ),
    "Dataset._Dataset__缓存": (
        """
        class Dataset:
            __缓存 = {}
            def read(self, i): self.__缓存.setdefault(i, np.ones(2**16))  # keeps
        """,
        "Dataset().read(step)",
    ),
    "val.outputs": (
        """
        import types
        train, val = types.SimpleNamespace(outputs=[]), types.SimpleNamespace(outputs=[])
        def record():
            train.outputs.append(0.5)
            val.outputs.append(np.ones(2**16))  # keeps
        """,
        "record()",
    ),
    "by_class[*]": (
        """
        by_class = {}
        def record():
            if 0 not in by_class:
                by_class[0] = []
            by_class[0].append(np.ones(2**16))  # keeps
        """,
        "record()",
    ),
    "text": ('\ntext = ""\n', 'text += "x" * MIB  # keeps'),
}


@pytest.mark.parametrize("path", STORE_SITES)
def test_the_line_that_stores_is_named(path):
    setup, statement = STORE_SITES[path]
    code = textwrap.dedent(setup) + LOOP.format(statement)
    (holder,) = run(code).values()
    assert (holder["path"], holder["keepers"][0]["frame"]["line"]) == (path, line_of("# keeps", code))


def test_the_line_that_makes_a_holder_is_not_taken_for_its_store():
    code = "\nkept = []\ndef put(into): into.append(np.ones(2**16))" + LOOP.format("put(kept)")
    assert run(code)["kept"]["keepers"] == []


ADDS = "kept.append(block())"


@pytest.mark.parametrize(
    ("statement", "bound", "is_emptied"),
    [
        ("kept.append(block())", None, False),
        ("if len(kept) < LIMIT: kept.append(block())", 50, True),
        ("if len(kept) < args.size: kept.append(block())", 70, True),
        ("if len(kept) < block.__code__.co_firstlineno * 99: kept.append(block())", None, False),
        ("if len(kept) < args.deep.size: kept.append(block())", None, True),
        ("if step >= len(kept): kept.append(block())\n    step = (step + 1) % LIMIT", 50, True),
        ("if step == 0: kept = []\n    kept.append(block())", None, False),
        ("if not kept: kept = [block()]\n    else: kept.append(block())", None, False),
        ("kept.append(block())\n    if FLUSH: kept.clear()", None, False),
        ("kept.append(block())\n    if step % 100 == 99: kept = []", None, True),
        ("if LIMIT > 3 or len(kept) < args.size: kept.append(block())", None, False),
        ("if block or len(kept) < LIMIT: kept.append(block())", None, False),
        ("if FLUSH or len(kept) < LIMIT: kept.append(block())", 50, True),
        ("if LIMIT is None or len(kept) < LIMIT: kept.append(block())", 50, True),
        ("if block and not len(kept) >= LIMIT: kept.append(block())", 50, True),
        ("if len(kept) >= 0: kept.append(block())", None, False),
        ("kept.append(block())\n    if len(kept) > 20: kept.pop(0)", 20, True),
        ("kept.append(block())\n    if len(kept) > 2: print(kept[-3:])", None, False),
        ("kept.append(block()); kept = kept[-LIMIT:]", 50, True),
        ("kept.append(block()); del kept[:-30]", 30, True),
        ("def trim(rows):\n        if len(rows) > 20: rows.pop(0)\n    kept.append(block()); trim(kept)", 20, True),
        ("kept.append(block())\n    if step == 99: kept.clear()", None, True),
        ("kept.append(block()); kept.append(block()); kept.pop(0)", None, False),
        ("kept.append(block())\n    if step % 9:\n        if len(kept) > 20: kept.pop(0)", 20, True),
        (f"if step < 0:\n        kept.append(0)\n        if len(kept) > 20: kept.clear()\n    {ADDS}", None, False),
        ("if len(kept) < LIMIT: kept.append(0)\n    " * 4 + ADDS, None, False),
    ],
)
def test_a_bound_that_is_written_by_hand_is_read(statement, bound, is_emptied):
    setup = "\nimport argparse\nkept, LIMIT, args = [], 50, argparse.Namespace(size=70)\n"
    setup += "FLUSH, args.deep = False, argparse.Namespace(size=9)\n"
    holder = run(f"{setup}block = lambda: np.ones(2**16){LOOP.format(statement)}")["kept"]
    assert (holder["bound"], holder["is_emptied"]) == (bound, is_emptied)


@pytest.mark.parametrize(("ending", "bound"), [("", None), ("; return rows", 20)])
def test_trimming_a_parameter_bounds_nothing_unless_the_result_is_returned(ending, bound):
    module = parse("train.py", f"def keep(rows):\n    rows.append(0); rows = rows[-20:]{ending}")
    own = [use for use in module.uses if use.action in ("add", "assign")]
    assert written_bound(own[0], own, module, {}) == bound


@pytest.mark.parametrize(
    ("setup", "statement"),
    [
        ("kept = [None] * 40", "kept[step] = np.ones(2**16)"),
        ("kept = {}", "kept[step % 40] = np.ones(2**16)"),
        (
            "class Recent(dict):\n    def __setitem__(self, key, value):\n        super().__setitem__(key, value)\n"
            "        if len(self) > self.most: self.popitem()\nkept = Recent(); kept.most = 40",
            "kept[step] = np.ones(2**16)",
        ),
    ],
)
def test_slots_rings_and_subclasses_have_bounds(setup, statement):
    assert run(f"\n{setup}{LOOP.format(statement)}")["kept"]["bound"] == 40


def test_only_a_tensor_that_builds_on_its_last_value_is_said_to_carry_a_graph(paddle_process):
    found = run(
        """
        import paddle
        layer = paddle.nn.Linear(4, 4)
        total = state = cut = previous = paddle.zeros([4])
        for step in range(5):
            x = paddle.ones([4])
            x = layer(x)
            loss = x.sum()
            loss += x.mean()
            total = total + loss
            state = layer(previous)
            previous = state * 2
            if step == 0: summed = loss
            else: summed = summed + loss
            cut = cut.detach()
            cut = layer(cut)
            take_snapshot()
    """,
        paddle_process,
    )
    assert set(found) == {"total", "state", "previous", "summed"}


def test_a_local_names_its_function_and_a_holder_that_is_emptied_is_not_followed():
    found = run("""
        def train():
            kept, batch = [], []
            for step in range(6):
                kept.append(np.ones(2**16))
                batch = [np.ones(2**17)] * (1 + step % 2)
                take_snapshot()
        train()
    """)
    assert [(path, holder["function"]) for path, holder in found.items()] == [("kept", "train")]


def test_reading_code_warns_of_nothing(recwarn):
    module = parse("train.py", 'pattern = "\\d"\n!ls\nkept.append(pattern)')
    assert {("assign", 1), ("add", 3)} <= {(use.action, use.node.lineno) for use in module.uses}
    assert not recwarn
