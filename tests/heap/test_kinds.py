"""The kinds of holder that the verdict programs lack. Each script marks the line to name with `# keeps`."""

import pytest

from tests.support import MIB, line_of, paced

KINDS = {
    "hook": (
        "model[*]._forward_post_hooks",
        """
        for step in range(120):
            mask = np.ones(2**16)
            model[0].register_forward_post_hook(lambda layer, inputs, output, mask=mask: None)  # keeps
            paced_step()
        """,
    ),
    "figure": (
        "pyplot",
        """
        import io, matplotlib.pyplot as plt
        plt.switch_backend("agg")
        for step in range(100):
            paced_step()
            if step % 4 == 0:
                figure, axes = plt.subplots()  # keeps
                figure.savefig(io.BytesIO())
        """,
    ),
    "queue": (
        "pending",
        """
        import queue
        pending = queue.Queue()
        for step in range(120):
            paced_step()
            pending.put(np.ones(2**16))  # keeps
        """,
    ),
    "graph": (
        "meter.sum",
        """
        class Meter:
            def reset(self): self.sum = 0
            def update(self, value): self.sum += value  # keeps
        meter = Meter(); meter.reset()
        for step in range(150):
            paced_step()
            meter.update(model(paddle.randn([1024, 64])).mean())
        """,
    ),
    "shm": (
        "kept",
        """
        class Blocks(paddle.io.Dataset):
            def __len__(self): return 1600
            def __getitem__(self, index): return np.ones(2**13, "float32")
        kept = []
        for batch in paddle.io.DataLoader(Blocks(), batch_size=16, num_workers=1):
            paced_step(); time.sleep(0.02)
            kept.append(batch)  # keeps
        """,
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_is_named_with_its_line(paddle_process, kind):
    holder, code = KINDS[kind][0], paced(KINDS[kind][1])
    found = paddle_process.profile(code)
    top = found["suspects"][0]
    assert (found["verdict"], top["kind"], top["holder"]) == ("leak", kind, holder)
    assert (top["kept_at"]["line"], top["memory"]) == (line_of("# keeps", code), "shm" if kind == "shm" else "host")


def test_the_loader_that_is_left_early_is_named_and_not_the_one_that_starts_most_often(paddle_process):
    code = paced("""
        class Blocks(paddle.io.Dataset):
            def __init__(self, count): self.count = count
            def __len__(self): return self.count
            def __getitem__(self, index): return np.ones(2**16, "float32")
        short, long = (paddle.io.DataLoader(Blocks(count), batch_size=4) for count in (12, 400))
        for epoch in range(40):
            for batch in short:
                paced_step()
            if epoch % 2:
                for batch in long:  # keeps
                    break
    """)
    rows = [(row["kind"], row["kept_at"]["line"]) for row in paddle_process.profile(code)["suspects"]]
    assert rows == [("loader", line_of("# keeps", code))]


# Paddle leaves each batch in a reference cycle, which would hide the little that the threads keep.
SHORT_EPOCHS = """
    import gc
    class Blocks(paddle.io.Dataset):
        def __len__(self): return 80
        def __getitem__(self, index): return np.ones(2**17, "float32")
    loader = paddle.io.DataLoader(Blocks(), batch_size=4, num_workers=1, timeout={timeout_s})
    for epoch in range({epochs}):
        for batch in loader:  # keeps
            paced_step(); time.sleep(0.01); gc.collect(1)
"""


def test_the_threads_of_finished_loader_loops_are_no_leak_while_they_may_yet_time_out(paddle_process):
    found = paddle_process.profile(paced(SHORT_EPOCHS.format(epochs=8, timeout_s=10)))
    assert (found["verdict"], found["suspects"]) == ("stable", [])


def test_they_are_named_if_a_long_timeout_lets_them_pile_up(paddle_process):
    code = paced(SHORT_EPOCHS.format(epochs=14, timeout_s=3600))
    rows = [(row["kind"], row["kept_at"]["line"]) for row in paddle_process.profile(code)["suspects"]]
    assert rows[0] == ("finished_loader", line_of("# keeps", code))


def test_a_holder_in_a_library_is_found(paddle_process):
    top = paddle_process.profile(
        paced("""
        import logging.handlers
        logging.getLogger().addHandler(logging.handlers.BufferingHandler(10**9))
        for step in range(300):
            paced_step()
            logging.warning("%s", np.ones(2**16))
        """)
    )["suspects"][0]
    assert (top["holder"], top["kept_at"]["file"]) == ("logging.root.handlers[*].buffer", "train.py")
    assert top["kept_at_in_library"]["file"] == "logging/handlers.py"


def test_native_memory_has_no_holder_and_native_frames_on_request(paddle_process):
    code = paced("""
        import ctypes
        libc, text = ctypes.CDLL(None), b"x" * 2**19
        for step in range(150):
            paced_step()
            libc.strdup(text)
    """)
    top = paddle_process.profile(code, native=True)["suspects"][0]
    assert (top["holder"], top["allocated_at"]["line"]) == (None, line_of("libc.strdup", code))
    assert "strdup" in top["stack"][-1]["function"]


def test_a_bounded_container_is_reported_with_its_bound_and_a_leak_beside_it_still_is_one(paddle_process):
    found = paddle_process.profile(
        paced("""
        import collections
        ring, kept = collections.deque(maxlen=900), []
        for step in range(150):
            paced_step()
            ring.append(np.ones(2**17))
            kept.append(np.ones(2**14))
        """)
    )
    assert (found["verdict"], [s["holder"] for s in found["suspects"]]) == ("leak", ["kept"])
    assert [(row["holder"], row["bound"]) for row in found["bounded"]] == [("ring", 900)]
    assert found["suspects"][0]["bytes_per_step"] == pytest.approx(MIB / 8, rel=0.2)


def test_the_onednn_cache_is_named_and_bounded(paddle_process):
    found = paddle_process.profile("""
        import numpy as np, paddle
        layers = [layer for _ in range(2) for layer in (paddle.nn.Conv2D(8, 8, 3), paddle.nn.ReLU())]
        paddle.jit.save(paddle.nn.Sequential(*layers), "net", [paddle.static.InputSpec([1, 8, None, None])])
        config = paddle.inference.Config("net.pdmodel" if paddle.__version__ < "3" else "net.json", "net.pdiparams")
        config.enable_mkldnn()
        predictor = paddle.inference.create_predictor(config)
        for step in range(200):
            page = np.ones((1, 8, 64 + step * 7 % 61, 64 + step * 11 % 67), "float32")
            predictor.get_input_handle(predictor.get_input_names()[0]).copy_from_cpu(page)
            predictor.run()
    """)
    assert (found["verdict"], [row["kind"] for row in found["bounded"]]) == ("stable", ["onednn"]), found


def test_no_holders_leaves_variables_alone_and_still_names_the_line(paddle_process):
    code = paced(KINDS["queue"][1])
    found = paddle_process.profile(code, holders=False)
    top = found["suspects"][0]
    assert (found["census"], top["holder"], top["allocated_at"]["line"]) == (None, None, line_of("# keeps", code))
