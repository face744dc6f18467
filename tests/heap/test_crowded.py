"""A growing holder is found whatever else is in the heap."""

import pytest

from tests.heap.scripts import run
from tests.heap.test_sizes import CLOSE

# Each leaves `kept`, the list that grows, at the path that it is listed under.
HEAPS = {
    "trainer._callbacks[*].seen": """
        def record(i): return {f"field{k}": [{"box": [i, k, 0.5], "tags": {"n": [k]}}] for k in range(24)}
        annotations = [record(i) for i in range(1000)]
        more = {f"split{k}": [record(i) for i in range(100)] for k in range(8)}
        class Trainer: pass
        trainer = Trainer()
        trainer._callbacks = [type(f"Callback{i}", (), {})() for i in range(40)]
        trainer._callbacks[23].seen = []
        def kept(): return trainer._callbacks[23].seen""",
    "trainer._metric.scores": """
        for i in range(1500):
            methods = "".join(f"    def method{k}(self, rate=0.1): return super()\\n" for k in range(20))
            exec(f"class Layer{i}:\\n{methods}")
        class Part: pass
        trainer = Part(); trainer._metric = Part(); trainer._metric.scores = []
        def kept(): return trainer._metric.scores""",
    "registry[*]": """
        registry = {f"name{i}": [i] for i in range(5000)}
        def kept(): return registry["name2500"]""",
    "samples[*].history": """
        class Recorder: pass
        samples = [{"id": i} for i in range(5000)]
        samples[1234] = Recorder(); samples[1234].history = []
        def kept(): return samples[1234].history""",
}


@pytest.mark.parametrize("path", HEAPS)
def test_the_holder_is_reached_and_sized(path):
    found = run(f"""{CLOSE}{HEAPS[path]}
        for _ in range(4):
            kept().extend(np.ones(2**13) for _ in range(128))
            take_snapshot()
        found = sizes()
        close(found[{path!r}], 32, error=0.03)
        assert not found["cut short"]
    """)
    assert list(found) == [path]


def test_one_large_item_is_neither_missed_nor_counted_many_times():
    run(f"""{CLOSE}
        for place in range(1000, 1012):
            texts = [b"" for _ in range(2000)]
            texts[place] = bytes(8 * MIB)
            close(sizes()["texts"], 8)
    """)


def test_cycles_are_found_among_millions_of_objects():
    found = run("""
        import gc
        scores = [i + 0.5 for i in range(3_200_000)]
        gc.set_threshold(10**9)
        class Batch:
            def __init__(self): self.me, self.data = self, np.ones(2**17)
        for _ in range(4):
            for _ in range(4): Batch()
            take_snapshot()
    """)
    assert list(found) == ["Batch.me"]


def test_paths_that_grew_once_do_not_keep_a_later_holder_out():
    found = run("""
        kept = []
        take_snapshot()
        globals().update({f"table{i}": [np.ones(2**13)] for i in range(700)})
        take_snapshot()
        for _ in range(3):
            kept.append(np.ones(2**15))
            take_snapshot()
    """)
    assert list(found) == ["kept"]
