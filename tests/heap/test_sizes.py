from tests.heap.scripts import run

CLOSE = """
        def close(size, mib, error=0.03): assert abs(size / MIB - mib) <= error * mib + 0.01, (size / MIB, mib)"""


def test_a_view_counts_its_base_and_shared_memory_counts_once():
    run(f"""{CLOSE}
        view = np.ones(2**20)[:4]
        big = np.ones(2**20)
        twice = {{"first": big, "again": big[::2]}}
        def slices_of(base): return [base[i : i + 1] for i in range(5000)]
        slices = slices_of(np.ones(2**21))
        repeated = [np.ones(2**18)] * 3000
        found = sizes()
        close(found["view"], 8), close(found["big"], 8), close(found["twice"], 0)
        close(found["slices"], 16.6), close(found["repeated"], 2)
    """)


def test_tensors_count_their_storage_once_with_their_gradients(paddle_process):
    run(
        f"""{CLOSE}
        import paddle
        layer = paddle.nn.Linear(1024, 1024)
        optimizer = paddle.optimizer.SGD(parameters=layer.parameters())
        layer(paddle.ones([1, 1024])).sum().backward()
        whole = paddle.ones([2**20])
        aliases = [whole.detach() for _ in range(2000)]
        from_tensor = paddle.ones([2**19]).numpy()
        found = sizes()
        close(found["layer.weight"], 8), close(found["whole"], 4), close(found["from_tensor"], 2)
        assert found["optimizer"] < MIB / 8 and found["aliases"] < 2 * MIB, found
    """,
        paddle_process,
    )


def test_a_sample_sizes_many_small_objects_as_tracemalloc_does():
    run(f"""{CLOSE}
        import tracemalloc
        tracemalloc.start()
        rows = [{{"id": f"row-{{i}}", "score": i / 7, "tags": [i + 0.5]}} for i in range(100_000)]
        by_key = {{i + 1000: (str(i), bytes(100)) for i in range(100_000)}}
        traced, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        found = sizes()
        close(found["rows"] + found["by_key"], traced / MIB, error=0.1)
        assert found["sampled"] and not found["cut short"]
    """)


def test_plain_objects_are_sized_as_pympler_does():
    run(f"""{CLOSE}
        from pympler.asizeof import asizeof
        class Record:
            def __init__(self, i): self.text, self.score = "x" * 500 + str(i), i / 7
        class Slotted:
            __slots__ = ("payload",)
            def __init__(self): self.payload = bytearray(700)
        plain = dict(
            texts=[str(i) * 100 for i in range(500)],
            floats=[i + 0.5 for i in range(50_000)],
            records=[Record(i) for i in range(3000)],
            slotted=tuple(Slotted() for _ in range(3000)),
            table={{i + 1000: (bytes(300), [i + 0.5]) for i in range(3000)}},
            names={{f"{{i:0200}}" for i in range(5000)}},
            shared=[bytes(MIB)] * 1000,
        )
        found = sizes()
        ratios = {{name: found[f'plain["{{name}}"]'] / asizeof(value) for name, value in plain.items()}}
        # A float of 24 bytes takes a block of 32, which pympler leaves out.
        assert 1 <= ratios.pop("floats") < 1.3 and all(0.9 < ratio < 1.15 for ratio in ratios.values()), ratios
    """)


def test_a_sample_does_not_fall_in_step_with_the_items():
    run(f"""{CLOSE}
        for period in (2, 3, 7, 11):
            log = [np.ones(2**12) if i % period == 0 else i / 3 for i in range(192 * period)]
            close(sizes()["log"], 6, error=0.35)
    """)


def test_what_no_variable_names_is_reached_too():
    run(f"""{CLOSE}
        import gc, io, queue, sys, threading
        class Slotted:
            __slots__ = ("data", "unset")
        slotted = Slotted(); slotted.data = np.ones(2**17)
        def produce(block): yield
        waiting = produce(np.ones(2**18))
        simple = queue.SimpleQueue(); simple.put(np.ones(2**17))
        text = io.StringIO(); text.write("x" * MIB)
        def fail(batch): raise ValueError
        try: fail(np.ones(2**19))
        except ValueError as error: sys.last_value = error
        started, done = threading.Event(), threading.Event()
        def work(): block = np.ones(2**18); started.set(); done.wait()
        threading.Thread(target=work, daemon=True).start(); started.wait()
        gc.disable()
        loop = [np.ones(2**20)]; loop.append(loop); del loop
        found = sizes()
        for path, mib in {{"slotted.data": 1, "waiting.<block>": 2, "simple": 1, "text": 1, "sys.last_traceback": 4,
                          "work.<block>": 2, "gc": 8}}.items():
            close(found[path], mib)
    """)


def test_a_slice_of_a_tensors_array_is_a_view_and_the_whole_array_is_not(paddle_process):
    holders = run(
        """
        import paddle
        rows, wholes = [], []
        for _ in range(5):
            rows.append(paddle.ones([512, 512]).numpy()[0, :10])
            wholes.append(paddle.ones([512, 512]).numpy())
            take_snapshot()
    """,
        paddle_process,
    )
    assert (holders["rows"]["category"], holders["wholes"]["category"]) == ("view", "container")


def test_a_list_of_items_of_uneven_length_is_sized_closely():
    run(f"""{CLOSE}
        import random
        chance = random.Random(0)
        blobs = [bytes(round(chance.lognormvariate(8, 1)) * (1 + 50 * (n % 200 == 0))) for n in range(6000)]
        close(sizes()["blobs"], sum(len(blob) + 48 for blob in blobs) / MIB)
    """)
