import textwrap

from tests.support import MIB, SMALL_MODEL


def test_mapped_memory_that_leaks_beside_a_list_is_not_called_its_overhead(paddle_process):
    code = SMALL_MODEL + textwrap.dedent("""
        import mmap, time
        kept, mappings = [], []
        for step in range(300):
            train_step()
            time.sleep(0.005)
            kept.append(np.ones(200_000, "u1"))
            mappings.append(mmap.mmap(-1, 2**19, flags=mmap.MAP_PRIVATE))
            mappings[-1].write(bytes(2**19))
    """)
    found = paddle_process.profile(code)
    assert found["suspects"][0]["holder"] == "kept"
    assert found["overhead_bytes"] < 20 * MIB < 100 * MIB < found["unexplained_bytes"]
