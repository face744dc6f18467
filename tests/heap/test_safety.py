from tests.heap.scripts import run


def test_no_code_of_the_users_runs():
    found = run("""
        import collections, os, sys, types, weakref
        def trap(*_): os._exit(3)
        names = "getattr getattribute iter len getitem sizeof eq hash bool repr reversed contains call".split()
        traps = {f"__{name}__": trap for name in names} | {"__class__": property(trap), "__dict__": property(trap)}
        class Meta(type):
            armed = False
            def __getattribute__(cls, name): return trap() if Meta.armed else super().__getattribute__(name)
            __eq__ = __hash__ = __instancecheck__ = trap
        bases = (object, list, dict, tuple, set, str, collections.deque, collections.OrderedDict, ValueError)
        classes = [Meta("Hostile", (base,), dict(traps)) for base in bases]
        def hostile(): return [base.__new__(cls) for base, cls in zip(bases, classes)]
        class Array(np.ndarray):
            base = nbytes = size = dtype = property(trap)
        class Gone: pass
        dead, array = weakref.proxy(Gone()), np.ones(2**17).view(Array)
        sys.modules["lazy"] = type("Lazy", (types.ModuleType,), {"__getattribute__": trap})("lazy")
        a, b, c, d, e, f, g, h, i = hostile()
        kept = []
        Meta.armed = True
        for _ in range(4):
            kept.append([*hostile(), dead, np.ones(2**17)])
            take_snapshot()
        assert sizes()["array"] > MIB
        from paddlemem.heap.library_scan import count_library_items
        from paddlemem.core.run.user_code import UserCode
        os.trapped = hostile()
        assert count_library_items(UserCode.of_this_process({}))["os", "trapped"] >= len(bases)
        from paddlemem.heap.by_type import count_by_type
        class Sized:
            __sizeof__ = trap
        sized = Sized()
        counts = {name: count for name, count, _ in count_by_type()}
        assert counts["Hostile"] >= 6 * len(bases) and counts["Sized"] == 1
        Meta.armed = False
        del sys.modules["lazy"]
    """)
    assert "kept" in found


def test_nothing_is_kept_alive_even_with_the_collector_off():
    run("""
        import gc, sys, threading, weakref
        gc.disable()
        class Batch: pass
        def train(from_thread):
            local, in_list = Batch(), [Batch()]
            alive = [weakref.ref(local), weakref.ref(in_list[0])]
            if from_thread:
                thread = threading.Thread(target=take_snapshot); thread.start(); thread.join()
            else:
                take_snapshot()
            del local, in_list
            assert [ref() for ref in alive] == [None, None]
        interval = sys.getswitchinterval()
        for from_thread in (False, True, False, True):
            train(from_thread)
        assert sys.getswitchinterval() == interval and not gc.isenabled()
        def with_own_locals():
            mine = locals(); mine["extra"] = 1
            take_snapshot()
            assert mine["extra"] == 1
        with_own_locals()
    """)


def test_garbage_stays_young_so_that_the_next_collection_frees_it():
    run("""
        import gc, weakref
        class Batch:
            def __init__(self): self.me = self
        crowd = {f"name{i}": [[i]] for i in range(3000)}
        globals().update(crowd)
        gc.collect()
        gc.set_threshold(650, 9, 8)
        garbage = weakref.ref(Batch())
        take_snapshot()
        gc.collect(0)
        assert garbage() is None and gc.get_threshold() == (650, 9, 8)
    """)


def test_a_process_that_is_forked_during_a_snapshot_has_the_users_settings():
    run("""
        import gc, os, sys
        from paddlemem.heap.gil_hold import GilHold
        usual, hold = (gc.get_threshold(), sys.getswitchinterval()), GilHold("test")
        hold.begin()
        if not os.fork():
            os._exit((gc.get_threshold(), sys.getswitchinterval()) != usual)
        hold.end()
        assert os.wait()[1] == 0
    """)


def test_no_other_thread_runs_while_a_snapshot_holds_objects(paddle_process):
    run(
        """
        import ctypes, itertools, logging, threading, paddle
        from paddlemem.heap import gil_hold, walk
        gil_hold._SHORTEST_HOLD_S = 3  # so that only giving up the GIL can fail this, and a slow machine cannot
        turns, moved, stop = itertools.count(), [], threading.Event()
        def spin():
            while not stop.is_set(): next(turns)
        def counted(function, note):
            def call(*args, **kwargs):
                note(next(turns)); return function(*args, **kwargs)
            return call
        walk.Walk.begin = counted(walk.Walk.begin, moved.append)
        walk.Walk.drop_references = counted(walk.Walk.drop_references, lambda turn: moved.append(turn - moved.pop()))
        layer, losses, many = paddle.nn.Linear(512, 512), [], [{"row": [row]} for row in range(20_000)]
        threading.Thread(target=spin).start()
        try:
            for _ in range(12):  # on a busy machine, the copy that sizes graphs may fail
                losses.append(layer(paddle.ones([512, 512])).tanh().sum())
                if "losses" in (graphs := take_snapshot(with_graphs=True)) and moved[-1] == 1: break
        finally:
            stop.set()
        # A thread that wakes late on a busy machine can still take the GIL, now and then.
        assert graphs["losses"] > MIB and moved.count(1) >= max(len(moved) - 2, 2), moved
    """,
        paddle_process,
    )


def test_tensors_are_not_read_while_another_thread_is_in_an_op(paddle_process):
    run(
        """
        import threading, paddle
        from paddlemem.heap import paddle_objects, paddle_threads
        from paddlemem.core import proc
        weight, stop, states = paddle.ones([384, 384]), threading.Event(), []
        weight.stop_gradient = False
        def work():
            loss = paddle.matmul(weight, weight).sum()
            while not stop.is_set(): loss.backward(retain_graph=True)
        def storage(tensors, tensor, original=paddle_objects.Tensors.storage):
            states.append(proc.thread_state(thread.native_id)); return original(tensors, tensor)
        (thread := threading.Thread(target=work)).start()
        while weight.grad is None: pass
        paddle_objects.Tensors.storage = storage
        try:
            for _ in range(10): assert sizes()["weight"] > MIB
            paddle_threads._LONGEST_WAIT_S, proc.thread_state = 0, lambda _: "R"
            found = next(found for _ in range(100) if (found := sizes())["weight"] < MIB)
        finally:
            stop.set()
        assert set(states[:10]) == {"S"} and found["cut short"], states
    """,
        paddle_process,
    )


def test_signals_do_not_break_a_snapshot():
    run("""
        import signal, threading, time
        threading.Thread(target=time.sleep, args=(60,), daemon=True).start()
        signal.signal(signal.SIGALRM, lambda *_: None); signal.setitimer(signal.ITIMER_REAL, 0.002, 0.002)
        block = np.ones(2**17)
        assert all(sizes()["block"] > MIB for _ in range(3))
        signal.setitimer(signal.ITIMER_REAL, 0)
    """)


def test_a_graph_is_freed_as_without_a_snapshot(paddle_process):
    run(
        """
        import paddle
        def in_use(): return paddle.base.core.host_memory_stat_current_value("Allocated", 0)
        layer = paddle.nn.Linear(512, 512)
        before = in_use()
        loss = layer(paddle.ones([2048, 512])).tanh().sum()
        assert in_use() > before + 4 * MIB
        for _ in range(4): take_snapshot()
        del loss
        assert in_use() < before + MIB
    """,
        paddle_process,
    )


def test_deep_nesting_is_cut_short_and_other_holders_are_still_sized():
    run("""
        class Link: pass
        chain = nested = None
        for _ in range(20_000):
            link = Link(); link.previous, chain, nested = chain, link, [nested]
        block = {"data": np.ones(2**20)}
        found = sizes()
        assert found["cut short"] and found['block["data"]'] > 8 * MIB and len(found) < 100, list(found)
    """)


def test_containers_that_other_threads_change():
    run("""
        import collections, sys, threading
        sys.setswitchinterval(1e-5)
        shared, done = [{}, set(), collections.deque(), [], collections.OrderedDict()], threading.Event()
        def churn():
            table, members, line, items, ordered = shared
            while not done.is_set():
                for i in range(700):
                    table[i] = ordered[i] = [i]; members.add(i); line.append([i])
                    items.append(tuple(x for x in range(30)))
                for container in shared: container.clear()
        failures = []
        threading.excepthook = failures.append
        thread = threading.Thread(target=churn, daemon=True); thread.start()
        block = np.ones(2**17)
        # On a busy machine, a thread that wakes late can take the GIL until the snapshot's time is up.
        found = [sizes() for _ in range(20)]
        assert all(each["block"] > MIB or each["cut short"] for each in found), found
        assert sum(each["block"] > MIB for each in found) >= 15, found
        done.set(); thread.join()
        assert not failures, failures
    """)


def test_another_thread_can_close_and_resize_its_arrays_even_if_it_runs_during_a_snapshot():
    run("""
        import mmap, threading
        from snapshots import USUAL, HeapSnapshot, UserCode
        failures, ready, may_go_on = [], threading.Event(), threading.Event()
        threading.excepthook = failures.append
        def prefetch():
            block = mmap.mmap(-1, 4096)
            view, own = np.frombuffer(block), np.zeros(2**17)
            ready.set(); may_go_on.wait()
            del view
            block.close(); own.resize(16)
        thread = threading.Thread(target=prefetch); thread.start(); ready.wait()
        with HeapSnapshot(UserCode.of_this_process({}), USUAL, threading.get_ident(), with_garbage=False) as snapshot:
            snapshot.take()
            assert any(node.own["host"] >= MIB for node in snapshot.nodes)
            may_go_on.set(); thread.join()
        assert not failures, failures
    """)


def test_ten_million_objects_cost_little_memory_also_in_a_fork():
    run("""
        import os, re, tracemalloc
        from paddlemem.heap.snapshot import IN_WORKER
        rows = [[float(i) for i in range(1000)] for _ in range(5000)]
        flat = [float(i) for i in range(5_000_000)]
        tracemalloc.start()
        found = sizes()
        assert tracemalloc.get_traced_memory()[1] < 8 * MIB and found["sampled"]
        tracemalloc.stop()
        assert 150 * MIB < found["rows"] < 260 * MIB and 150 * MIB < found["flat"] < 260 * MIB, found
        def private():
            return int(re.search(r"Private_Dirty: +(\\d+)", open("/proc/self/smaps_rollup").read())[1]) * 1024
        if not os.fork():
            before = private()
            os._exit(not (sizes(IN_WORKER)["flat"] > 150 * MIB and private() - before < 24 * MIB))
        assert os.wait()[1] == 0
    """)
