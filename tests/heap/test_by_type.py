"""Objects by type, in the whole heap."""

from tests.heap.scripts import run
from tests.heap.test_sizes import CLOSE
from tests.support import paced

GROWTH = f"""{CLOSE}
        from paddlemem.heap.by_type import count_by_type, growth_between
        def growth(before): return {{each.name: each for each in growth_between(before, count_by_type())}}"""


def test_tensors_and_arrays_count_their_data_once(paddle_process):
    run(
        f"""{GROWTH}
        import paddle
        def train():
            before = count_by_type()
            tensors = [paddle.ones([2**20]) for _ in range(3)]
            alias, view, table = tensors[0].detach(), np.ones(2**20)[:4], {{"rows": (np.ones(2**18),)}}
            return growth(before)
        grown = train()
        assert grown["paddle.Tensor"].count == 4
        close(grown["paddle.Tensor"].size_bytes, 12), close(grown["numpy.ndarray"].size_bytes, 10)
    """,
        paddle_process,
    )


def test_growth_stands_out_from_many_objects_that_stay():
    run(f"""{GROWTH}
        annotations = [{{"name": str(i), "box": [i + 0.5]}} for i in range(200_000)]
        before = count_by_type()
        class Batch:
            def __init__(self): self.pixels = bytes(2**13)
        kept = [Batch() for _ in range(1024)]
        grown = growth(before)
        assert grown["Batch"].count == 1024
        close(grown.pop("bytes").size_bytes, 8)
        assert max(abs(each.size_bytes) for each in grown.values()) < MIB, list(grown.values())[:3]
        close(next(size for name, _, size in before if name == "float"), 200_000 * 24 / MIB, error=0.15)
    """)


def test_nothing_is_kept_or_collected():
    run(f"""{GROWTH}
        import gc, weakref
        gc.disable()
        class Batch: pass
        kept, array, cycle = Batch(), np.ones(8), Batch()
        cycle.me = cycle
        references = list(map(weakref.ref, (kept, array, cycle)))
        del cycle
        count_by_type()
        del kept, array
        assert [reference() is None for reference in references] == [True, True, False]
    """)


def test_a_recording_shows_the_types_that_only_native_code_holds(paddle_process):
    found = paddle_process.profile(
        paced("""
        import ctypes
        class Request:
            def __init__(self): self.body = np.ones(2**16)
        for step in range(300):
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(Request()))
            paced_step()
        """)
    )
    assert found["suspects"][0]["native"] is None  # NumPy allocated it, and is not to blame
    top = found["types"][0]
    assert (top["type"], round(top["grown_bytes"] / top["count"] / 2**19)) == ("numpy.ndarray", 1)
