"""The ways in which Paddle's counters and Linux's mislead on a GPU. Paddle's real counters are moved by hand."""

import textwrap

import pytest

from paddlemem.analysis.analyse import analyse
from paddlemem.core.run.folder import RunFolder
from paddlemem.core.run.reader import read_run
from tests.analysis.made_up import made_up_run
from tests.device.model import MODEL, TRAIN, profile
from tests.device.scene import add_gpu
from tests.probe.helpers import die, note_codes
from tests.support import MIB, line_of, paced, profile_script

# `cudaHostAlloc` maps the same kind of memory as `mmap(-1, size)`.
PINNED = {
    "mapped": "block = mmap.mmap(-1, 2**21); block.write(bytes(2**21)); kept.append(block)",
    "gpu": "kept.append(paddle.to_tensor(np.ones(2**19, 'float32'), place=paddle.CUDAPinnedPlace()))",
}
KEEPING = """
    import mmap
    kept = []
    for step in range({steps}):
        paced_step()
        {keep}
"""
# Each epoch's thread makes the batches, and the loop frees them.
LOADING = """
    from tests.device.scene import Gpu
    gpu = Gpu(0, 0)
    gpu.allocate(100)
    class Batches(paddle.io.Dataset):
        def __len__(self): return 20
        def __getitem__(self, index):
            with lock: gpu.allocate(16)
            return np.ones(64, "float32")
    lock = __import__("threading").Lock()
    for epoch in range(10):
        for batch in paddle.io.DataLoader(Batches(), batch_size=1):
            paced_step(batch); time.sleep(0.01)
            with lock: gpu.allocate({kept} - 16)
"""


@pytest.fixture(params=["mapped", pytest.param("gpu", marks=pytest.mark.gpu)])
def pinned(request):
    if request.param == "gpu":
        request.getfixturevalue("gpu")
    return PINNED[request.param]


@pytest.fixture
def one_gpu(load, monkeypatch):
    load("driver")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    add_gpu("GPU-aaaa", 16_000)


def test_kept_pinned_memory_is_a_leak_in_ram(pinned):
    code = paced(KEEPING.format(steps=150, keep=pinned))
    found = profile_script(code)
    top = found["suspects"][0]
    assert (found["verdict"], top["memory"], top["holder"]) == ("leak", "host", "kept")
    assert top["kept_at"]["line"] == line_of("kept.append", code)
    assert found["growth"]["bytes_per_step"] == pytest.approx(2 * MIB, rel=0.1)


def test_the_guard_sees_pinned_memory(pinned, request):
    limit = "4G" if "gpu" in request.node.name else "700M"
    code = paced(KEEPING.format(steps=2200 if limit == "4G" else 400, keep=pinned))
    assert "MemoryLimitError" in die(code, "--guard", "--limit", limit)["stderr"]


def test_a_leak_is_found_although_loader_threads_end(one_gpu):
    """Paddle 2 forgets what an ended thread allocated."""
    found = profile_script(paced(LOADING.format(kept=4)), "--no-lines")
    assert (found["verdict"], found["growth"]["memory"], found["notes"]) == ("leak", "device", [])
    assert found["growth"]["bytes_per_step"] == pytest.approx(4 * MIB, rel=0.1)
    assert found["devices"][0]["peak_allocated_bytes"] == pytest.approx(900 * MIB, abs=100 * MIB)


def test_a_counter_below_zero_gives_way_to_the_drivers_figure(one_gpu):
    code = """
        from tests.device.scene import Gpu
        gpu = Gpu(0, 0)
        for step in range(200):
            gpu.allocate(8); gpu._count(b"Allocated", -12); paced_step(); time.sleep(0.01)
    """
    found = profile_script(paced(code), "--no-lines")
    assert (found["verdict"], found["growth"]["memory"]) == ("inconclusive", "device")
    assert found["growth"]["bytes_per_step"] == pytest.approx(8 * MIB, rel=0.25)
    assert "went below zero" in found["notes"][0]


def test_with_such_a_counter_and_no_driver_the_run_is_not_called_stable():
    findings = analyse(made_up_run(lambda _: 0, device=lambda step: (100 - step) * MIB))
    assert (findings.verdict, findings.reason) == ("inconclusive", "device_unknown")


def test_a_spike_is_seen_although_a_loader_thread_makes_the_batches(device):
    code = """
        import gc, numpy as np, paddle
        paddle.set_device("PLACE")
        model = paddle.nn.Linear(1024, 4)
        optimizer = paddle.optimizer.SGD(parameters=model.parameters())
        class Batches(paddle.io.Dataset):
            def __len__(self): return 120
            def __getitem__(self, index): return paddle.to_tensor(np.ones([1024, 1024], "float32"))
        for step, batch in enumerate(paddle.io.DataLoader(Batches(), batch_size=None)):
            if step == 100:
                block = paddle.to_tensor(np.ones([50, 2**20], "float32"))
                print(paddle.base.core.device_memory_stat_current_value("Allocated", 0))
                del block
            model(batch).mean().backward(); optimizer.step(); optimizer.clear_grad()
            gc.collect(1)  # the loader leaves each batch in a cycle
    """
    found = profile(code, device)
    assert found["devices"][0]["peak_allocated_bytes"] == pytest.approx(int(found["stdout"]), abs=40 * MIB)


def test_an_untested_paddle_is_measured_without_touching_its_insides(sim):
    code = """
        import paddlemem.core.tested
        paddlemem.core.tested.PADDLES = ()
    """
    found = profile(textwrap.dedent(code) + MODEL + TRAIN, sim)
    assert note_codes() == ["untested_paddle"]
    assert found["devices"][0]["room_bytes"] is None
    windows = read_run(RunFolder.open("run")).processes[0].op_windows
    assert {window.obstacle for window in windows} == {"unsupported"}
