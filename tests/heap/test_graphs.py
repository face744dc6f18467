from pathlib import Path

import pytest

from tests.heap.scripts import run
from tests.support import paced

# Each call keeps one activation of `mib` MiB.
SCORE = """
        import paddle
        weight = paddle.ones([1]); weight.stop_gradient = False
        def score(mib): return (paddle.ones([int(mib * MIB / 4)]) * weight).mean()
        def in_use(): return paddle.base.core.host_memory_stat_current_value("Allocated", 0)
        def close(size, mib): assert abs(size / MIB - mib) <= 0.15 * mib, (size / MIB, mib)
        def sized(times=1):
            for _ in range(times): found = take_snapshot(with_graphs=True)
            return found"""


def test_each_holder_gets_what_it_would_free_and_the_original_keeps_it_all(paddle_process):
    run(
        f"""{SCORE}
        unit = (lambda before, kept: (in_use() - before) / MIB)(in_use(), score(1))
        large, losses, total = [], [], 0
        for step in range(6):
            large.append({{"score": score(3)}})
            total = total + score(1)
            losses.append(score(4)); losses[-1].backward()
            before = in_use()
            found = sized()
            assert in_use() == before
        close(found["large"], 18 * unit), close(found["total"], 6 * unit)
        assert 0 < found["losses"] < MIB / 4, found
        large[0]["score"].backward()
    """,
        paddle_process,
    )


def test_tensors_outside_the_sample_count(paddle_process):
    run(
        f"""{SCORE}
        kept = []
        for step in range(4):
            kept += [[score(0.0001)] for _ in range(500)]
            before = sized()
        in_use_before = in_use()
        kept[1] = [score(32)]
        close(sized()["kept"] - before["kept"], (in_use() - in_use_before) / MIB)
    """,
        paddle_process,
    )


def test_a_growing_graph_is_followed_where_the_code_does_not_show_it(paddle_process):
    holders = run(
        f"""{SCORE}
        hidden, steady = 0, score(8)
        for step in range(5):
            exec("hidden = hidden + score(1)")
            sized()
    """,
        paddle_process,
    )
    assert {path: holder["category"] for path, holder in holders.items()} == {"hidden": "graph"}


def test_the_program_does_not_notice_the_copy(paddle_process):
    run(
        f"""{SCORE}
        import os, signal
        events = []
        signal.signal(signal.SIGCHLD, lambda *_: events.append("signal"))
        os.register_at_fork(before=lambda: events.append("fork"), after_in_child=lambda: os.mkdir("forked"))
        log = open("log", "w"); log.write("once")
        kept = []
        for step in range(4):
            kept.append(score(1))
            found = sized()
        assert found["kept"] > MIB and not events and not signal.pthread_sigmask(signal.SIG_BLOCK, ())
        assert not open(f"/proc/self/task/{{os.getpid()}}/children").read()

        class Scratch:
            def __del__(self): os.rmdir("scratch")
        os.mkdir("scratch")
        inner = score(1); inner.register_hook(lambda grad, scratch=Scratch(): grad)
        kept.append(inner * 2); del inner
        assert sized() == {{}} and os.listdir("scratch") == []
        log.close()
    """,
        paddle_process,
    )
    assert (Path("log").read_text(), Path("forked").exists()) == ("once", False)


def test_the_copy_reaches_no_file_and_no_shared_memory_and_is_not_waited_for_forever():
    run("""
        import mmap, os, threading
        from paddlemem.heap.forked_copy import LIBC, run_in_copy
        shared, lock = mmap.mmap(-1, 4096), threading.Lock()
        open("kept", "w").close(); lock.acquire()
        def damage():
            shared[0] = 1
            yield LIBC.unlink(b"kept")
            yield LIBC.write(1, b"x", 1)
            lock.acquire()
            yield 7
        assert run_in_copy(damage, 3, deadline_s=600) == [-1, -1]
        assert os.path.exists("kept") and shared[0] == 0
        def endless():
            yield 1
            while True: pass
        assert run_in_copy(endless, 2, deadline_s=0.3) in ([], [1])
        assert not open(f"/proc/self/task/{os.getpid()}/children").read()
        import memray
        with memray.Tracker("capture"):
            assert run_in_copy(lambda: [1], 1, deadline_s=600) is None
    """)


@pytest.mark.parametrize(("options", "is_sized"), [({}, True), ({"limit": "560MiB"}, False)])
def test_a_recording_sizes_graphs_unless_memory_is_short(paddle_process, options, is_sized):
    code = """
        ballast, kept = np.ones(2**25), []
        for step in range(100):
            paced_step()
            kept.append(model(paddle.randn([64, 64])).mean())
    """
    paddle_process.profile(paced(code), lines=False, **options)
    journals = "".join(path.read_text() for path in Path("run").glob("probe-*"))
    assert '"kept"' in journals
    assert ("GraphsSized" in journals) == is_sized
